// The execution provider of one session. It chooses the nodes that poolkit runs.
#pragma once

#include "api.h"
#include "settings.h"

namespace poolkit::onnx {

class Provider : public OrtEp {
 public:
  /// The registry and the logger must outlive the provider.
  Provider(const Settings& settings, const OrtKernelRegistry* registry, const OrtLogger* logger);

  const Settings& settings() const { return settings_; }

 private:
  bool takes_standard_node(Ort::ConstNode node) const;
  void take_nodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo* taken) const;

  Settings settings_;
  const OrtKernelRegistry* registry_;
  Ort::Logger logger_;
};

}  // namespace poolkit::onnx
