// Runs a model in ONNX Runtime with poolkit's plug-in. It needs no header or library of poolkit's.
//
//   onnxruntime_example <path of libpoolkit_onnxruntime.so>
#include <onnxruntime_cxx_api.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace {

void append_provider(Ort::Env& env, Ort::SessionOptions& options, std::string_view name,
                     const std::unordered_map<std::string, std::string>& settings) {
  std::vector<Ort::ConstEpDevice> devices = env.GetEpDevices();
  std::erase_if(devices, [&](const Ort::ConstEpDevice& device) { return device.EpName() != name; });
  options.AppendExecutionProvider_V2(env, {devices.at(0)}, settings);
}

// This is all that an application adds.
void use_poolkit(Ort::Env& env, Ort::SessionOptions& options, const std::filesystem::path& plugin) {
  env.RegisterExecutionProviderLibrary("poolkit", std::filesystem::absolute(plugin));
  append_provider(env, options, "PoolkitExecutionProvider", {{"max_pool", "0"}});
  // Unless it is asked for, the runtime warns that its own provider has been given nodes.
  append_provider(env, options, "CPUExecutionProvider", {});
}

Ort::ValueInfo declare(const char* name, ONNXTensorElementDataType type,
                       const std::vector<int64_t>& shape) {
  const Ort::TensorTypeAndShapeInfo tensor(type, shape);
  return Ort::ValueInfo(name, Ort::TypeInfo::CreateTensorInfo(tensor.GetConst()).GetConst());
}

// One RoiAlign node with 2 x 2 bins, in place of a model file.
Ort::Model make_model() {
  const int64_t bins = 2;
  std::vector<Ort::OpAttr> attributes;
  attributes.emplace_back("output_height", &bins, 1, ORT_OP_ATTR_INT);
  attributes.emplace_back("output_width", &bins, 1, ORT_OP_ATTR_INT);
  Ort::Node node("RoiAlign", "", "pool", {"x", "rois", "images"}, {"y"}, attributes);

  std::vector<Ort::ValueInfo> inputs, outputs;
  inputs.push_back(declare("x", ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {1, 1, 4, 4}));
  inputs.push_back(declare("rois", ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {1, 4}));
  inputs.push_back(declare("images", ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, {1}));
  outputs.push_back(declare("y", ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {1, 1, bins, bins}));
  Ort::Graph graph;
  graph.SetInputs(inputs);
  graph.SetOutputs(outputs);
  graph.AddNode(node);
  Ort::Model model({{"", 22}});
  model.AddGraph(graph);
  return model;
}

template <class T>
Ort::Value borrow(std::vector<T>& values, const std::vector<int64_t>& shape) {
  const auto host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(host, values.data(), values.size(), shape.data(), shape.size());
}

void run(const std::filesystem::path& plugin) {
  Ort::Env env;
  Ort::SessionOptions options;
  use_poolkit(env, options, plugin);
  options.AddConfigEntry("session.record_ep_graph_assignment_info", "1");
  Ort::Session session(env, make_model(), options);
  for (const auto& part : session.GetEpGraphAssignmentInfo()) {
    for (const auto& node : part.GetNodes()) {
      std::cout << node.GetOperatorType() << " runs on " << part.GetEpName() << '\n';
    }
  }

  std::vector<float> x(16);
  std::iota(x.begin(), x.end(), 1.0F);
  std::vector<float> rois{0, 0, 4, 4};
  std::vector<int64_t> images{0};
  const std::array names{"x", "rois", "images"};
  const std::array inputs{borrow(x, {1, 1, 4, 4}), borrow(rois, {1, 4}), borrow(images, {1})};
  const char* const output = "y";
  const auto results = session.Run({}, names.data(), inputs.data(), inputs.size(), &output, 1);
  for (const float mean : std::span(results[0].GetTensorData<float>(), 4)) std::cout << mean << ' ';
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: onnxruntime_example <path of libpoolkit_onnxruntime.so>\n";
    return 2;
  }
  run(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
