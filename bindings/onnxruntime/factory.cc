// The library's entry points, and the factory that gives each session its provider.
#include <memory>
#include <span>
#include <string>
#include <type_traits>

#include "kernel.h"
#include "poolkit/runtime.h"
#include "provider.h"

namespace poolkit::onnx {
namespace {

// Offers the first CPU alone: a session that is given several would still get one provider.
OrtStatus* offer_cpu(OrtEpFactory* factory, const OrtHardwareDevice* const* devices,
                     size_t device_count, OrtEpDevice** offers, size_t max_offers,
                     size_t* offer_count) noexcept {
  *offer_count = 0;
  for (const OrtHardwareDevice* device : std::span(devices, device_count)) {
    if (max_offers > 0 && Ort::ConstHardwareDevice{device}.Type() == OrtHardwareDeviceType_CPU) {
      *offer_count = 1;
      return Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, offers);
    }
  }
  return nullptr;
}

class Factory : public OrtEpFactory {
 public:
  Factory() : OrtEpFactory{ORT_API_VERSION} {
    using Self = OrtEpFactory;
    GetName = [](const Self*) noexcept { return kProviderName; };
    GetVendor = [](const Self*) noexcept { return "poolkit"; };
    GetVendorId = [](const Self*) noexcept { return uint32_t{0}; };
    GetVersion = [](const Self* self) noexcept { return of(self).version_.c_str(); };
    GetSupportedDevices = offer_cpu;

    CreateEp = [](Self* self, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                  size_t, const OrtSessionOptions* options, const OrtLogger* logger,
                  OrtEp** provider) noexcept {
      return status_of([&] {
        const Settings settings(Ort::ConstSessionOptions{options});
        *provider = std::make_unique<Provider>(settings, of(self).registry_, logger).release();
      });
    };
    ReleaseEp = [](Self*, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); };

    GetNumCustomOpDomains = [](Self*, size_t* count) noexcept { return answer(count, 1); };
    GetCustomOpDomains = [](Self* self, OrtCustomOpDomain** domains, size_t) noexcept {
      return answer(domains, of(self).domain_);
    };

    // Tensors stay in the runtime's own host memory, so there is nothing to copy or to wait for.
    CreateDataTransfer = [](Self*, OrtDataTransferImpl** transfer) noexcept {
      return answer(transfer, nullptr);
    };
    IsStreamAware = [](const Self*) noexcept { return false; };
  }

 private:
  static const Factory& of(const OrtEpFactory* self) { return *static_cast<const Factory*>(self); }

  template <class T>
  static OrtStatus* answer(T* result, std::type_identity_t<T> value) {
    *result = value;
    return nullptr;
  }

  std::string version_{version()};
  Ort::KernelRegistry registry_ = make_kernel_registry();
  Ort::CustomOpDomain domain_ = make_domain();
};

}  // namespace

extern "C" [[gnu::visibility("default")]] OrtStatus* CreateEpFactories(
    const char* /*registered_name*/, const OrtApiBase* runtime, const OrtLogger* /*logger*/,
    OrtEpFactory** factories, size_t max_factories, size_t* factory_count) {
  const OrtApi* const api = runtime->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    const std::string message = "poolkit's plug-in needs ONNX Runtime 1." +
                                std::to_string(ORT_API_VERSION) + " or later, but this is " +
                                runtime->GetVersionString();
    return runtime->GetApi(1)->CreateStatus(ORT_FAIL, message.c_str());
  }
  Ort::InitApi(api);
  return status_of([&] {
    if (max_factories == 0) refuse("there is no room for poolkit's provider factory");
    factories[0] = new Factory;
    *factory_count = 1;
  });
}

extern "C" [[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<Factory*>(factory);
  return nullptr;
}

}  // namespace poolkit::onnx
