# Finds each dependency where it is installed, or else downloads a pinned release. To build without
# a network from a source folder, pass -DFETCHCONTENT_SOURCE_DIR_<NAME>=<folder>, where NAME is
# HIGHWAY or GOOGLETEST.
include(FetchContent)

# Sets <name>_SOURCE_DIR. The download is tried here first because FetchContent's own failure does
# not say what to install.
function(poolkit_fetch name debian_package url)
  string(TOUPPER ${name} upper)
  set(archive ${PROJECT_BINARY_DIR}/downloads/${name}.tar.gz)
  if(NOT FETCHCONTENT_SOURCE_DIR_${upper} AND NOT EXISTS ${archive})
    file(DOWNLOAD ${url} ${archive}.part STATUS status TLS_VERIFY ON INACTIVITY_TIMEOUT 30)
    list(POP_FRONT status code)
    if(code)
      message(FATAL_ERROR "${name} is not installed, and downloading it failed: ${status}. "
        "Install it (on Debian or Ubuntu: apt-get install ${debian_package}), "
        "or pass -DFETCHCONTENT_SOURCE_DIR_${upper}=<its source folder>.")
    endif()
    file(RENAME ${archive}.part ${archive})
  endif()
  # A SOURCE_SUBDIR that does not exist keeps the dependency's own targets out of the build.
  FetchContent_Declare(${name} URL ${archive} SOURCE_SUBDIR none DOWNLOAD_EXTRACT_TIMESTAMP ON)
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

# Sets HIGHWAY_INCLUDE_DIR. Only Highway's headers are used.
macro(poolkit_find_highway)
  if(NOT HIGHWAY_INCLUDE_DIR AND NOT FETCHCONTENT_SOURCE_DIR_HIGHWAY)
    find_package(hwy 1.0.3 CONFIG QUIET)
  endif()
  if(TARGET hwy::hwy AND NOT HIGHWAY_INCLUDE_DIR)
    get_target_property(HIGHWAY_INCLUDE_DIR hwy::hwy INTERFACE_INCLUDE_DIRECTORIES)
  elseif(NOT HIGHWAY_INCLUDE_DIR)
    poolkit_fetch(highway libhwy-dev
                  https://github.com/google/highway/archive/refs/tags/1.4.0.tar.gz)
    set(HIGHWAY_INCLUDE_DIR ${highway_SOURCE_DIR})
  endif()
endmacro()

# Defines the targets of a package that is needed only by tests.
macro(poolkit_find_or_build package name debian_package url)
  string(TOUPPER ${name} upper)
  if(NOT FETCHCONTENT_SOURCE_DIR_${upper})
    find_package(${package} CONFIG QUIET)
  endif()
  if(NOT ${package}_FOUND)
    poolkit_fetch(${name} ${debian_package} ${url})
    add_subdirectory(${${name}_SOURCE_DIR} ${PROJECT_BINARY_DIR}/${name} EXCLUDE_FROM_ALL)
  endif()
endmacro()

macro(poolkit_find_googletest)
  poolkit_find_or_build(GTest googletest libgtest-dev
    https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz)
endmacro()
