// oneDNN's pooling behind a C interface for ctypes. All primitives and buffers are made ahead,
// so a run only executes them.
#include <omp.h>

#include <cstdint>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

using dnnl::memory;
using Tag = memory::format_tag;

/// By layout and number of spatial axes. libraries/onednn.py lists the layouts in the same order.
constexpr Tag kTags[][3] = {{Tag::ncw, Tag::nchw, Tag::ncdhw},
                            {Tag::nwc, Tag::nhwc, Tag::ndhwc},
                            {Tag::nCw8c, Tag::nChw8c, Tag::nCdhw8c},
                            {Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c}};
constexpr memory::data_type kTypes[] = {memory::data_type::f32, memory::data_type::f16,
                                        memory::data_type::bf16, memory::data_type::u8,
                                        memory::data_type::s8};
constexpr dnnl::algorithm kAlgorithms[] = {dnnl::algorithm::pooling_max,
                                           dnnl::algorithm::pooling_avg_include_padding,
                                           dnnl::algorithm::pooling_avg_exclude_padding};

struct Problem {
  int64_t algorithm, axes, type, threads;
  int64_t outer_layout;  ///< That of the four tensors.
  int64_t inner_layout;  ///< The one to pool in.
  int64_t x_shape[5], y_shape[5];
  int64_t kernel[3], stride[3], gap[3], pad_before[3], pad_after[3];
  void *x, *y;
  void *grad_y, *grad_x;  ///< Null for inference.
  bool wants_y;
};

class Pooling {
 public:
  explicit Pooling(const Problem& problem) : problem_(problem) {
    omp_set_num_threads(static_cast<int>(problem.threads));
    const bool training = problem.grad_x != nullptr;
    const auto algorithm = kAlgorithms[problem.algorithm];
    const memory::desc x = describe(problem.x_shape, problem.inner_layout);
    const memory::desc y = describe(problem.y_shape, problem.inner_layout);
    const memory::dims stride = per_axis(problem.stride), kernel = per_axis(problem.kernel),
                       gap = per_axis(problem.gap), before = per_axis(problem.pad_before),
                       after = per_axis(problem.pad_after);

    const dnnl::pooling_forward::primitive_desc forward(
        engine_, training ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference,
        algorithm, x, y, stride, kernel, gap, before, after);
    name_ = forward.impl_info_str();
    const memory saved(forward.workspace_desc(), engine_);
    if (problem.wants_y || algorithm == dnnl::algorithm::pooling_max) {  // For the indices.
      const memory pooled = inner(problem.y_shape, problem.y);
      steps_.push_back({dnnl::pooling_forward(forward),
                        {{DNNL_ARG_SRC, read(problem.x_shape, problem.x)},
                         {DNNL_ARG_DST, pooled},
                         {DNNL_ARG_WORKSPACE, saved}}});
      if (problem.wants_y) reorder(pooled, outer(problem.y_shape, problem.y));
    }
    if (!training) return;

    const dnnl::pooling_backward::primitive_desc backward(engine_, algorithm, x, y, stride, kernel,
                                                          gap, before, after, forward);
    name_ += std::string(" + ") + backward.impl_info_str();
    const memory gradient = inner(problem.x_shape, problem.grad_x);
    steps_.push_back({dnnl::pooling_backward(backward),
                      {{DNNL_ARG_DIFF_DST, read(problem.y_shape, problem.grad_y)},
                       {DNNL_ARG_DIFF_SRC, gradient},
                       {DNNL_ARG_WORKSPACE, saved}}});
    reorder(gradient, outer(problem.x_shape, problem.grad_x));
  }

  void run() {
    omp_set_num_threads(static_cast<int>(problem_.threads));
    for (const Step& step : steps_) step.primitive.execute(stream_, step.arguments);
    stream_.wait();
  }

  const char* name() const { return name_.c_str(); }

 private:
  struct Step {
    dnnl::primitive primitive;
    std::unordered_map<int, memory> arguments;
  };

  memory::dims per_axis(const int64_t* values) const { return {values, values + problem_.axes}; }

  memory::desc describe(const int64_t* shape, int64_t layout) const {
    return {memory::dims(shape, shape + problem_.axes + 2), kTypes[problem_.type],
            kTags[layout][problem_.axes - 1]};
  }

  memory outer(const int64_t* shape, void* data) const {
    return {describe(shape, problem_.outer_layout), engine_, data};
  }

  /// The caller's own memory if it already has the inner layout.
  memory inner(const int64_t* shape, void* data) const {
    const memory::desc desc = describe(shape, problem_.inner_layout);
    const bool same = desc == describe(shape, problem_.outer_layout);
    return {desc, engine_, same ? data : DNNL_MEMORY_ALLOCATE};
  }

  void reorder(const memory& from, const memory& to) {
    if (from.get_data_handle() == to.get_data_handle()) return;
    steps_.push_back({dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}});
  }

  memory read(const int64_t* shape, void* data) {
    memory result = inner(shape, data);
    reorder(outer(shape, data), result);
    return result;
  }

  Problem problem_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::vector<Step> steps_;
  std::string name_;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// Null if oneDNN has no implementation.
void* pooling_create(const void* problem) try {
  return new Pooling(*static_cast<const Problem*>(problem));
} catch (const dnnl::error& error) {
  if (error.status != dnnl_unimplemented) throw;
  return nullptr;
}

void pooling_run(void* pooling) { static_cast<Pooling*>(pooling)->run(); }
const char* pooling_name(void* pooling) { return static_cast<Pooling*>(pooling)->name(); }
void pooling_destroy(void* pooling) { delete static_cast<Pooling*>(pooling); }
const dnnl::version_t* onednn_version() { return dnnl::version(); }
}
#pragma GCC visibility pop
