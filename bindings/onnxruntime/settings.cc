#include "settings.h"

#include <algorithm>
#include <charconv>
#include <string>
#include <thread>

#include "poolkit/limits.h"

namespace poolkit::onnx {
namespace {

// An option that is not given is 0.
int read_option(const Ort::ConstSessionOptions& options, const std::string& name, int most) {
  const std::string key = "ep.poolkitexecutionprovider." + name;
  const std::string text = options.GetConfigEntryOrDefault(key.c_str(), "0");
  const char* const end = text.data() + text.size();
  int value = -1;
  if (std::from_chars(text.data(), end, value).ptr != end || value < 0 || value > most) {
    refuse(std::string(kProviderName) + ": option " + name + " is \"" + text +
           "\", but must be an integer from 0 to " + std::to_string(most));
  }
  return value;
}

}  // namespace

Settings::Settings(const Ort::ConstSessionOptions& options)
    : max_pool(read_option(options, "max_pool", 1) == 1),
      avg_pool(read_option(options, "avg_pool", 1) == 1),
      max_threads(read_option(options, "max_threads", kMaxThreads)) {
  // The runtime does not tell a plug-in how many threads a session has. Slots beyond them cost only
  // workspace, since they find no task left.
  if (max_threads == 0) {
    max_threads = std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMaxThreads);
  }
}

}  // namespace poolkit::onnx
