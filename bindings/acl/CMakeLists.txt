# One library, and the three names that aclnn programs link as symbolic links to it. A program then
# depends on libpoolkit_acl by that name, so it cannot be mixed up with a real toolkit.
file(GLOB sources CONFIGURE_DEPENDS src/*.cc)
add_library(poolkit_acl SHARED ${sources})
add_library(poolkit::acl ALIAS poolkit_acl)
poolkit_compile_options(poolkit_acl)
target_link_libraries(poolkit_acl PRIVATE poolkit)

# Programs also include an operator as aclnnop/level2/<header>, or all of them as aclnn_all.h.
set(written ${CMAKE_CURRENT_SOURCE_DIR}/include)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/include)
file(GLOB headers RELATIVE ${written}/aclnnop CONFIGURE_DEPENDS ${written}/aclnnop/*.h)
set(all "// Every operator.\n#pragma once\n\n")
foreach(header ${headers})
  set(include "#include \"aclnnop/${header}\"\n")
  file(CONFIGURE OUTPUT ${generated}/aclnnop/level2/${header}
       CONTENT "// The other path by which programs include this header.\n${include}")
  string(APPEND all ${include})
endforeach()
file(CONFIGURE OUTPUT ${generated}/aclnnop/aclnn_all.h CONTENT ${all})
target_include_directories(poolkit_acl PUBLIC
  $<BUILD_INTERFACE:${written}> $<BUILD_INTERFACE:${generated}>
  $<INSTALL_INTERFACE:poolkit-acl/include>)

# The linker chooses the exports, since visibility attributes would leave the standard library's.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(APPLE)
  target_link_options(poolkit_acl PRIVATE LINKER:-exported_symbol,_acl*)
else()
  target_link_options(poolkit_acl PRIVATE LINKER:--version-script=${exports})
endif()
set_target_properties(poolkit_acl PROPERTIES
  EXPORT_NAME acl CXX_VISIBILITY_PRESET default LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION 0)
if(BUILD_SHARED_LIBS)
  set_property(TARGET poolkit_acl APPEND PROPERTY INSTALL_RPATH $ORIGIN/../../${CMAKE_INSTALL_LIBDIR})
endif()

install(TARGETS poolkit_acl EXPORT poolkit-targets
        LIBRARY DESTINATION poolkit-acl/lib64 COMPONENT acl)
if(NOT POOLKIT_INSTALL)  # A parent's programs need only the library.
  return()
endif()
install(DIRECTORY ${written} ${generated} DESTINATION poolkit-acl COMPONENT acl)
foreach(name ascendcl nnopbase opapi)
  set(link ${CMAKE_CURRENT_BINARY_DIR}/lib${name}${CMAKE_SHARED_LIBRARY_SUFFIX})
  file(CREATE_LINK libpoolkit_acl${CMAKE_SHARED_LIBRARY_SUFFIX} ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION poolkit-acl/lib64 COMPONENT acl)
endforeach()
