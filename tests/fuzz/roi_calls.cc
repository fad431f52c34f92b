// Arbitrary calls of the ROI operators.
#include <vector>

#include "core/arithmetic.h"
#include "fuzz/trial.h"

namespace poolkit::test {
namespace {

// The columns of a row.
enum Kind { kUpright = 5, kRotated = 6, kVolume = 7 };

// What every ROI call has. Members are initialised in order, so each compiler reads the same call.
struct Scene {
  Trial& trial;
  Kind kind = kUpright;
  Choices& choices = trial.choices;
  DType dtype = choices.floating();
  // Only forward ROIAlign takes bytes, and pools them to either type.
  bool has_bytes = dtype == DType::kFloat32 && choices.integer(0, 3) == 3;
  int64_t batch = choices.size(1, 3);
  int64_t channels = choices.size(1, choices.flag() ? 5 : 40);
  int64_t count = choices.size(0, 6);
  OutputSize bins{choices.size(1, 5), choices.size(1, 9)};
  int64_t bins_z = choices.size(1, 3);
  TensorDesc x = map();
  TensorDesc boxes = choices.tensor(choices.flag() ? dtype : DType::kFloat32, {count, kind});
  TensorDesc pooled = choices.tensor(has_bytes && choices.flag() ? DType::kUInt8 : dtype,
                                     shape(count, {bins_z, bins.height, bins.width}));

  Dims shape(int64_t first, OutputSize3d size) const {
    if (kind == kVolume) return {first, channels, size.depth, size.height, size.width};
    return {first, channels, size.height, size.width};
  }
  TensorDesc map() {
    return choices.tensor(
        has_bytes ? DType::kUInt8 : dtype,
        shape(batch, {choices.size(1, 5), choices.size(1, 12), choices.size(1, 20)}));
  }
  double scale() { return choices.real(0.125, 2); }

  // A long axis with many samples per bin is legal, but slow.
  void limit_samples(int64_t ratio) const {
    const int64_t samples = ratio > 0 ? ratio * ratio * (kind == kVolume ? ratio : 1) : 1;
    if (saturating_mul(pooled.element_count(), samples) > 1 << 20) throw Trial::TooLarge{};
  }

  void* box_rows() {
    return trial.input(boxes, [&, i = 0]() mutable {
      const int column = i++ % kind;
      if (column == 0) return choices.real(0, static_cast<double>(batch) - 0.5);
      if (kind == kRotated && column == 5) return choices.real(-360, 360);
      if (kind == kRotated && column > 2) return choices.real(0, 24);
      return kind == kVolume && column % 3 == 0 ? choices.real(-3, 9) : choices.real(-6, 24);
    });
  }
  // Positive gradients do not cancel, so any order of summing is within one bfloat16 step.
  void* gradient() {
    trial.tolerance = 0x1p-7;
    return trial.input(pooled, [i = 0]() mutable { return 1 + i++ % 7; });
  }
  void* indices(const TensorDesc& desc, int64_t least, int64_t most) {
    const int64_t step = choices.integer(1, 255);
    const int64_t bad = choices.rarely() ? choices.integer(0, 9) : -1;
    return trial.input(desc, [=, i = int64_t{0}]() mutable {
      return static_cast<double>(i++ == bad ? -2 : least + i * step % (most - least + 1));
    });
  }
};

void align(Scene& scene) {
  Choices& choices = scene.choices;
  const RoiAlignOptions options{scene.bins, scene.scale(), choices.size(-1, 3), choices.flag(),
                                static_cast<RoiAlignMode>(choices.pick({0, 0, 1, 2}))};
  const RoiAlignPlan plan =
      choices.integer(0, 3) < 3
          ? RoiAlignPlan(scene.x, scene.boxes, options, scene.pooled)
          : cann::plan_roi_align(scene.x, scene.boxes,
                                 {scene.bins.height, scene.bins.width, options.spatial_scale,
                                  options.sampling_ratio, options.aligned},
                                 scene.pooled);
  scene.limit_samples(options.sampling_ratio);
  const void* const boxes = scene.box_rows();
  const void* const x = scene.trial.input(scene.x);
  void* const out = scene.trial.result(scene.pooled);
  plan.run(x, boxes, out, scene.trial.context(plan));
}

template <class Forward, class Backward, class Options>
void pyramid_of(Scene& scene, Options options) {
  Choices& choices = scene.choices;
  Trial& trial = scene.trial;
  std::vector<TensorDesc> maps{scene.x};
  for (int64_t more = choices.rarely() ? 8 : choices.integer(0, 2); more > 0; --more) {
    maps.push_back(scene.map());
    options.spatial_scales.push_back(options.spatial_scales.back() * choices.real(0.25, 0.75));
  }
  options.canonical_size = choices.real(2, 14);
  options.canonical_level = choices.size(0, 2);
  std::optional<TensorDesc> levels;
  if (choices.flag()) levels = choices.tensor(DType::kInt32, {scene.count});

  std::vector<void*> addresses;
  const auto run = [&](const Plan& plan, const auto& run_plan) {
    scene.limit_samples(options.sampling_ratio);
    const void* const boxes = scene.box_rows();
    const void* const chosen = levels ? scene.indices(*levels, 0, std::ssize(maps) - 1) : nullptr;
    run_plan(boxes, chosen, trial.context(plan));
  };
  if (choices.flag()) {
    const Forward plan(maps, scene.boxes, levels, options, scene.pooled);
    for (const TensorDesc& map : maps) addresses.push_back(trial.input(map));
    void* const out = trial.result(scene.pooled);
    return run(plan, [&](const void* boxes, const void* chosen, const RunContext& context) {
      plan.run(addresses, boxes, chosen, out, context);
    });
  }
  const Backward plan(scene.pooled, scene.boxes, levels, maps, options);
  for (const TensorDesc& map : maps) addresses.push_back(trial.result(map));
  const void* const gradient = scene.gradient();
  run(plan, [&](const void* boxes, const void* chosen, const RunContext& context) {
    plan.run(gradient, boxes, chosen, addresses, context);
  });
}

void pyramid(Scene& scene) {
  Choices& choices = scene.choices;
  pyramid_of<MultilevelRoiAlignPlan, MultilevelRoiAlignBackwardPlan>(
      scene,
      MultilevelRoiAlignOptions{scene.bins, {scene.scale()}, choices.size(-1, 3), choices.flag()});
}

// One map is a pyramid of one level.
void rotated(Scene& scene) {
  Choices& choices = scene.choices;
  pyramid_of<MultilevelRoiAlignRotatedPlan, MultilevelRoiAlignRotatedBackwardPlan>(
      scene, MultilevelRoiAlignRotatedOptions{.output_size = scene.bins,
                                              .spatial_scales = {scene.scale()},
                                              .sampling_ratio = choices.size(-1, 3),
                                              .aligned = choices.flag(),
                                              .radians = choices.flag(),
                                              .clockwise = choices.flag()});
}

void volume(Scene& scene) {
  Choices& choices = scene.choices;
  const RoiAlign3dOptions options{{scene.bins_z, scene.bins.height, scene.bins.width},
                                  {scene.scale(), scene.scale(), scene.scale()},
                                  choices.size(-1, 3),
                                  choices.flag()};
  const auto run = [&](const auto& plan, const TensorDesc& to, const auto& make_input) {
    scene.limit_samples(options.sampling_ratio);
    const void* const boxes = scene.box_rows();
    const void* const from = make_input();
    void* const result = scene.trial.result(to);
    plan.run(from, boxes, result, scene.trial.context(plan));
  };
  if (choices.flag()) {
    run(RoiAlign3dPlan(scene.x, scene.boxes, options, scene.pooled), scene.pooled,
        [&] { return scene.trial.input(scene.x); });
  } else {
    run(RoiAlign3dBackwardPlan(scene.pooled, scene.boxes, scene.x, options), scene.x,
        [&] { return scene.gradient(); });
  }
}

void pool(Scene& scene) {
  Choices& choices = scene.choices;
  Trial& trial = scene.trial;
  const RoiPoolOptions options{scene.bins, {scene.scale(), scene.scale()}, choices.flag()};
  const TensorDesc indices =
      choices.tensor(choices.pick({DType::kInt64, DType::kInt32}), scene.pooled.shape);
  if (choices.integer(0, 2) == 2) {
    const RoiPoolBackwardPlan plan(scene.pooled, scene.boxes, indices, scene.x, options);
    void* const grad_input = trial.result(scene.x);
    const void* const boxes = scene.box_rows();
    const void* const cells = scene.indices(indices, -1, scene.x.shape[2] * scene.x.shape[3] - 1);
    const void* const gradient = trial.input(scene.pooled);
    return plan.run(gradient, boxes, cells, grad_input, trial.context(plan));
  }
  const RoiPoolPlan plan =
      choices.integer(0, 3) < 3
          ? RoiPoolPlan(scene.x, scene.boxes, options, scene.pooled,
                        options.return_indices ? std::optional(indices) : std::nullopt)
          : cann::plan_roi_pooling(scene.x, scene.boxes, {},
                                   {scene.bins.height, scene.bins.width,
                                    options.spatial_scale.height, options.spatial_scale.width},
                                   scene.pooled);
  const void* const boxes = scene.box_rows();
  const void* const x = trial.input(scene.x);
  void* const out = trial.result(scene.pooled);
  void* const cells = plan.indices() ? trial.result(indices) : nullptr;
  plan.run(x, boxes, out, cells, trial.context(plan));
}

}  // namespace

void call_roi_operator(Trial& trial) {
  const auto call = trial.choices.pick({align, pyramid, pool});
  Scene scene{trial};
  call(scene);
}

void call_rotated_or_3d_operator(Trial& trial) {
  Scene scene{trial, trial.choices.pick({kRotated, kVolume})};
  (scene.kind == kRotated ? rotated : volume)(scene);
}

}  // namespace poolkit::test
