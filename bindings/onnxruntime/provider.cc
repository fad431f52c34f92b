#include "provider.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "graph_operators.h"
#include "standard_operators.h"

namespace poolkit::onnx {
namespace {

// The runtime checks no attribute of a custom operator, and a misspelt one would mean its default.
void check_attribute_names(Ort::ConstNode node) {
  const std::string type = node.GetOperatorType();
  for (const GraphOperator& op : graph_operators()) {
    if (type != op.name) continue;
    for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
      const std::string name = attribute.GetName();
      if (std::count(op.attribute_names.begin(), op.attribute_names.end(), name) == 0) {
        Attributes(node).refuse(name.c_str(), "is not one that the operator has");
      }
    }
  }
}

bool is_taken_by_another(Ort::ConstNode node) {
  const char* provider = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &provider));
  const std::string_view name = provider == nullptr ? "" : provider;
  return !name.empty() && name != kProviderName;
}

}  // namespace

Provider::Provider(const Settings& settings, const OrtKernelRegistry* registry,
                   const OrtLogger* logger)
    : OrtEp{ORT_API_VERSION}, settings_(settings), registry_(registry), logger_(logger) {
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetKernelRegistry = [](OrtEp* self, const OrtKernelRegistry** result) noexcept -> OrtStatus* {
    *result = static_cast<const Provider*>(self)->registry_;
    return nullptr;
  };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* taken) noexcept {
    return status_of(
        [&] { static_cast<const Provider*>(self)->take_nodes(Ort::ConstGraph{graph}, taken); });
  };
}

bool Provider::takes_standard_node(Ort::ConstNode node) const {
  const std::string type = node.GetOperatorType();
  const int opset = node.GetSinceVersion();
  for (const StandardOperator& op : standard_operators()) {
    if (type != op.name || opset < op.first_opset || opset > op.last_opset) continue;
    if (op.option != nullptr && !(settings_.*op.option)) return false;
    try {
      op.bind(Attributes(node), opset);
      return true;
    } catch (const Error& reason) {
      ORT_CXX_LOGF(logger_, ORT_LOGGING_LEVEL_WARNING,
                   "poolkit leaves %s \"%s\" to the runtime: %s", op.name, node.GetName().c_str(),
                   reason.what());
    }
  }
  return false;
}

void Provider::take_nodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo* taken) const {
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    if (is_taken_by_another(node)) continue;  // Asking for it would forfeit all the others.
    const std::string domain = node.GetDomain();
    if (domain == kDomain) check_attribute_names(node);
    if (domain == kDomain || (domain.empty() && takes_standard_node(node))) {
      Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddSingleNode(taken, node));
    }
  }
}

}  // namespace poolkit::onnx
