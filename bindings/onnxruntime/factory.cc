// The library's entry points, and the factories that give sessions their providers.
#include <memory>
#include <span>
#include <string>
#include <string_view>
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
      return status_of([&] {
        Ort::ThrowOnError(
            Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, offers));
      });
    }
  }
  return nullptr;
}

template <class T>
OrtStatus* answer(T* result, std::type_identity_t<T> value) {
  *result = value;
  return nullptr;
}

// What is the same for every provider of this library.
struct CpuFactory : OrtEpFactory {
  using Self = OrtEpFactory;

  CpuFactory() : OrtEpFactory{ORT_API_VERSION} {
    static const std::string library_version{version()};
    GetVendor = [](const Self*) noexcept { return "poolkit"; };
    GetVendorId = [](const Self*) noexcept { return uint32_t{0}; };
    GetVersion = [](const Self*) noexcept { return library_version.c_str(); };
    GetSupportedDevices = offer_cpu;

    // Tensors stay in the runtime's own host memory, so there is nothing to copy or to wait for.
    CreateDataTransfer = [](Self*, OrtDataTransferImpl** transfer) noexcept {
      return answer(transfer, nullptr);
    };
    IsStreamAware = [](const Self*) noexcept { return false; };
  }
  virtual ~CpuFactory() = default;
};

class Factory : public CpuFactory {
 public:
  Factory() {
    GetName = [](const Self*) noexcept { return kProviderName; };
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
  }

 private:
  static const Factory& of(const OrtEpFactory* self) { return *static_cast<const Factory*>(self); }

  Ort::KernelRegistry registry_ = make_kernel_registry();
  Ort::CustomOpDomain domain_ = make_domain();
};

// A selection policy such as PREFER_CPU gives a session the registered CPU provider whose name
// comes first, and no plug-in can opt out. This one comes before poolkit's, and takes no node.
struct AbstainingFactory : CpuFactory {
  static constexpr const char* kName = "PoolkitAbstains";
  static constexpr OrtEp kProvider{
      .ort_version_supported = ORT_API_VERSION,
      .GetName = [](const OrtEp*) noexcept { return kName; },
      .GetCapability = [](OrtEp*, const OrtGraph*, OrtEpGraphSupportInfo*) noexcept -> OrtStatus* {
        return nullptr;
      }};

  AbstainingFactory() {
    GetName = [](const Self*) noexcept { return kName; };
    CreateEp = [](Self*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*, size_t,
                  const OrtSessionOptions*, const OrtLogger*, OrtEp** provider) noexcept {
      return status_of([&] { *provider = std::make_unique<OrtEp>(kProvider).release(); });
    };
    ReleaseEp = [](Self*, OrtEp* provider) noexcept { delete provider; };
  }
};

// Registered under this name, poolkit serves only the sessions that name it.
constexpr std::string_view kOnRequest = "poolkit on request";

}  // namespace

extern "C" [[gnu::visibility("default")]] OrtStatus* CreateEpFactories(
    const char* registered_name, const OrtApiBase* runtime, const OrtLogger* /*logger*/,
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
    const size_t count = registered_name == kOnRequest ? 2 : 1;
    if (max_factories < count) refuse("there is no room for poolkit's provider factories");
    factories[0] = new Factory;
    if (count == 2) factories[1] = new AbstainingFactory;
    *factory_count = count;
  });
}

extern "C" [[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<CpuFactory*>(factory);
  return nullptr;
}

}  // namespace poolkit::onnx
