// Tensor descriptions, and their exchange with DLPack.
#include <nanobind/ndarray.h>

#include <array>
#include <string>

#include "bindings.h"

namespace poolkit::python {
namespace {

using nb::dlpack::dtype_code;

struct ElementType {
  DType dtype;
  dtype_code code;

  nb::dlpack::dtype dlpack() const {
    return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
  }
};

constexpr std::array<ElementType, 9> kElementTypes{{{DType::kFloat32, dtype_code::Float},
                                                    {DType::kFloat16, dtype_code::Float},
                                                    {DType::kBFloat16, dtype_code::Bfloat},
                                                    {DType::kFloat64, dtype_code::Float},
                                                    {DType::kUInt8, dtype_code::UInt},
                                                    {DType::kInt8, dtype_code::Int},
                                                    {DType::kUInt16, dtype_code::UInt},
                                                    {DType::kInt32, dtype_code::Int},
                                                    {DType::kInt64, dtype_code::Int}}};

// The error calls the argument `name` and its type `spelling`.
template <class Matches>
ElementType find_type(std::string_view name, std::string_view spelling, const Matches& matches) {
  for (const ElementType& type : kElementTypes) {
    if (matches(type)) return type;
  }
  throw Error(ErrorCode::kInvalidType, std::string(name) + " has type " + std::string(spelling) +
                                           ", but must have one that poolkit knows, such as "
                                           "float32, float16, bfloat16 or float64");
}

void describe(TensorDesc* desc, std::string_view name, std::string_view dtype,
              const std::vector<int64_t>& shape, const std::vector<int64_t>& strides,
              bool on_cuda) {
  const auto named = [&](const ElementType& type) { return name_of(type.dtype) == dtype; };
  new (desc) TensorDesc{find_type(name, dtype, named).dtype, Dims(shape, name), Dims(strides, name),
                        on_cuda ? Device::kCuda : Device::kCpu};
}

// Gives the description, the address, and an object that keeps the memory alive.
template <class... Access>
nb::typed<nb::tuple, TensorDesc, uintptr_t, nb::object> import_dlpack(std::string_view name,
                                                                      nb::handle producer) {
  using Array = nb::ndarray<nb::device::cpu, Access...>;
  Array array;
  // With conversion, nanobind would give a copy of an array that it cannot take as it is.
  if (!nb::try_cast(producer, array, /*convert=*/false)) {
    throw Error(ErrorCode::kInvalidType,
                std::string(name) + " offers DLPack, but failed to export its memory");
  }
  const auto same = [&](const ElementType& type) { return type.dlpack() == array.dtype(); };
  const std::string spelling = "DLPack code " + std::to_string(array.dtype().code) + " of " +
                               std::to_string(array.dtype().bits) + " bits";
  const TensorDesc desc{find_type(name, spelling, same).dtype,
                        Dims({array.shape_ptr(), array.ndim()}, name),
                        Dims({array.stride_ptr(), array.ndim()}, name)};
  const nb::capsule owner(new Array(array),
                          [](void* held) noexcept { delete static_cast<Array*>(held); });
  return nb::make_tuple(desc, reinterpret_cast<uintptr_t>(array.data()), owner);
}

nb::ndarray<nb::array_api> export_dlpack(const TensorDesc& desc, uintptr_t address,
                                         nb::handle owner) {
  const auto same = [&](const ElementType& type) { return type.dtype == desc.dtype; };
  const std::vector<size_t> shape(desc.shape.begin(), desc.shape.end());
  return {reinterpret_cast<void*>(address),
          shape.size(),
          shape.data(),
          owner,
          desc.strides.begin(),
          find_type("a result", name_of(desc.dtype), same).dlpack(),
          nb::device::cpu::value};
}

std::vector<int64_t> to_list(const Dims& dims) { return {dims.begin(), dims.end()}; }

}  // namespace

void bind_tensors(nb::module_& module) {
  using Shape = const std::vector<int64_t>&;
  nb::class_<TensorDesc>(module, "TensorDesc")
      .def("__init__", &describe)
      .def_prop_ro("dtype", [](const TensorDesc& desc) { return name_of(desc.dtype); })
      .def_prop_ro("shape", [](const TensorDesc& desc) { return to_list(desc.shape); })
      .def_prop_ro("strides", [](const TensorDesc& desc) { return to_list(desc.strides); })
      .def("planar_like",
           [](const TensorDesc& desc, std::string_view name, Shape shape) {
             return TensorDesc::planar(desc.dtype, Dims(shape, name), desc.device);
           })
      .def("dense_like", [](const TensorDesc& desc, std::string_view name, Shape shape, int axis) {
        return desc.dense_like(Dims(shape, name), axis);
      });

  module.def("import_dlpack", &import_dlpack<nb::ro>);
  module.def("import_writable_dlpack", &import_dlpack<>);
  module.def("export_dlpack", &export_dlpack);
}

}  // namespace poolkit::python
