include(Simd)

file(GLOB portable_sources CONFIGURE_DEPENDS core/*.cc reference/*.cc ops/*.cc)
list(FILTER portable_sources EXCLUDE REGEX "_executor.cc$")
set(dispatch_sources cpu/absent.cc cpu/dispatch.cc)
add_library(poolkit ${portable_sources} ${dispatch_sources})
if(POOLKIT_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(NOT OpenMP_CXX_FOUND)
    message(FATAL_ERROR "The compiler has no OpenMP. Install it (for clang, libomp-dev), or pass "
                        "-DPOOLKIT_OPENMP=OFF and give poolkit an Executor of your own.")
  endif()
  target_sources(poolkit PRIVATE core/openmp_executor.cc)
  target_link_libraries(poolkit PRIVATE OpenMP::OpenMP_CXX)
else()
  target_sources(poolkit PRIVATE core/serial_executor.cc)
endif()
if(NOT POOLKIT_CUDA)
  target_sources(poolkit PRIVATE cuda/absent.cc)
endif()
add_library(poolkit::poolkit ALIAS poolkit)
poolkit_compile_options(poolkit)
poolkit_precompile(poolkit)
# The SOVERSION does not follow the version, or a release would strand programs already linked.
set_target_properties(poolkit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0.1)
target_compile_features(poolkit PUBLIC cxx_std_20)
target_include_directories(poolkit
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE .)
set_property(SOURCE ops/runtime.cc APPEND PROPERTY
             COMPILE_DEFINITIONS POOLKIT_VERSION_TEXT="${PROJECT_VERSION}")
if(POOLKIT_TSAN)  # The reference runs on one thread, and instrumented it takes most of the time.
  file(GLOB reference_sources CONFIGURE_DEPENDS reference/*.cc)
  set_source_files_properties(${reference_sources} PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=thread;-O2" SKIP_PRECOMPILE_HEADERS ON)
endif()
# A static library exports nothing, so a module that embeds it cannot clash with another copy.
if(BUILD_SHARED_LIBS)
  target_compile_definitions(poolkit PUBLIC POOLKIT_SHARED)
  if(NOT APPLE)
    target_link_options(poolkit PRIVATE
                        LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  endif()
endif()

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS cpu/*.cc)
list(FILTER kernel_sources EXCLUDE REGEX "/cpu/(absent|dispatch).cc$")
foreach(simd IN LISTS POOLKIT_SIMD_TARGETS)
  add_library(poolkit_${simd} OBJECT ${kernel_sources})
  poolkit_compile_options(poolkit_${simd})
  poolkit_use_simd(poolkit_${simd} ${simd})
  poolkit_precompile(poolkit_${simd} hwy/cache_control.h hwy/highway.h)
  target_compile_options(poolkit_${simd} PRIVATE ${POOLKIT_KERNEL_FLAGS})
  target_include_directories(poolkit_${simd} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_sources(poolkit PRIVATE $<TARGET_OBJECTS:poolkit_${simd}>)
  string(TOUPPER ${simd} upper)
  set_property(SOURCE ${dispatch_sources} APPEND PROPERTY COMPILE_DEFINITIONS POOLKIT_HAS_${upper})
endforeach()
