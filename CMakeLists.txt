# The one description of the native build. scripts/build.js runs it through cmake-js, and binding.gyp runs that script.
cmake_minimum_required(VERSION 3.20)
project(sparse_frame LANGUAGES CXX)

set(SPARSE_FRAME_NVCC "" CACHE STRING "The CUDA compiler, or empty for a build without the GPU back end")
set(SPARSE_FRAME_CARDS "" CACHE STRING "The CUDA architectures, with commas between them")
set(SPARSE_FRAME_OUTPUT "${PROJECT_SOURCE_DIR}/build/Release" CACHE PATH "Where the addon goes")
option(SPARSE_FRAME_TESTS "Also build the test-only addon, which runs the CUDA sources on the host" OFF)
option(SPARSE_FRAME_SANITIZE "Build under AddressSanitizer and UBSan" OFF)
option(SPARSE_FRAME_PREBUILT "Build for other machines, whose C++ library may be older" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(Threads REQUIRED)
include_directories(native)
include_directories(SYSTEM ${CMAKE_JS_INC})
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-fno-math-errno;-ffp-contract=fast>")
if(SPARSE_FRAME_SANITIZE)
  # V8 has no run-time type information, which the vptr check would need of its pointers.
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB COMMON_SOURCES CONFIGURE_DEPENDS native/binding/*.cc native/binding/exports/*.cc native/core/*.cc native/cpu/*.cc)
# The folders under native/cpu are built once for each instruction set.
file(GLOB SIMD_SOURCES CONFIGURE_DEPENDS native/cpu/*/*.cc)
file(GLOB CUDA_SOURCES CONFIGURE_DEPENDS native/cuda/*.cu native/cuda/device/*.cu)

add_library(common OBJECT ${COMMON_SOURCES})
target_compile_definitions(common PRIVATE NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)

function(compile_for name)
  add_library(${name} OBJECT ${SIMD_SOURCES})
  target_compile_definitions(${name} PRIVATE SF_ISA=${name})
  target_compile_options(${name} PRIVATE ${ARGN})
endfunction()

# Of an inline function or a template that several files use, a linker keeps any one copy, and a wide build's would crash
# an older processor. So each wide build is linked alone first, and all that lies outside its namespace is made local.
function(add_wide_build name)
  compile_for(${name} ${ARGN} $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  string(LENGTH ${name} length)
  set(object "${CMAKE_BINARY_DIR}/${name}.o")
  add_custom_command(
    OUTPUT "${object}"
    COMMAND "${CMAKE_LINKER}" -r --force-group-allocation -o "${object}.whole" $<TARGET_OBJECTS:${name}>
    COMMAND "${CMAKE_OBJCOPY}" --wildcard "--keep-global-symbol=_ZN2sf3cpu${length}${name}*" "${object}.whole" "${object}"
    DEPENDS ${name} $<TARGET_OBJECTS:${name}>
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${name}_alone DEPENDS "${object}")
  add_dependencies(host_code ${name}_alone)
  target_link_libraries(host_code INTERFACE "${object}")
endfunction()

compile_for(portable)
add_library(host_code INTERFACE)
target_sources(host_code INTERFACE $<TARGET_OBJECTS:common> $<TARGET_OBJECTS:portable>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT APPLE)
  target_compile_definitions(common PRIVATE SF_X86_BUILDS)
  add_wide_build(avx2 -mavx2 -mfma -mpopcnt)
  add_wide_build(avx512 -mavx2 -mfma -mpopcnt -mavx512f -mavx512dq -mavx512vl -mprefer-vector-width=512)
endif()

function(add_addon name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE host_code Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX ".node" LIBRARY_OUTPUT_DIRECTORY "${SPARSE_FRAME_OUTPUT}")
  if(APPLE)
    target_link_options(${name} PRIVATE -undefined dynamic_lookup)
  else()
    # Its threads outlive a worker thread that loaded it, so it must never be unloaded.
    target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  endif()
endfunction()

if(SPARSE_FRAME_NVCC)
  set(CMAKE_CUDA_COMPILER "${SPARSE_FRAME_NVCC}")
  if(NOT DEFINED ENV{CUDAHOSTCXX})
    set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")
  endif()
  string(REPLACE "," ";" CMAKE_CUDA_ARCHITECTURES "${SPARSE_FRAME_CARDS}")
  # Static, so that the addon loads where there is no driver.
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 20)
  # Before 3.25.2, CMake does not know nvcc's flag for it.
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  add_addon(sparse_frame ${CUDA_SOURCES})
  target_compile_options(sparse_frame PRIVATE -Xcompiler=-fvisibility=hidden -Xptxas=-warn-spills)
  if(NOT SPARSE_FRAME_PREBUILT)
    target_compile_options(sparse_frame PRIVATE -lineinfo)
  endif()
else()
  add_addon(sparse_frame native/cuda/absent.cc)
endif()

if(SPARSE_FRAME_PREBUILT)
  # The addon holds its own C++ library. Only Node's entry points are exported, so that this copy and Node's never mix.
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: napi_*; node_api_*; local: *; };")
  target_link_options(sparse_frame PRIVATE -static-libstdc++ -s LINKER:--version-script=exports.map)
  # conda-forge's compiler adds its own folder to the search path for libraries, which no other machine should trust.
  file(GENERATE OUTPUT remove-rpath.cmake CONTENT "file(RPATH_REMOVE FILE [[$<TARGET_FILE:sparse_frame>]])")
  add_custom_command(TARGET sparse_frame POST_BUILD COMMAND "${CMAKE_COMMAND}" -P remove-rpath.cmake VERBATIM)
endif()

if(SPARSE_FRAME_TESTS)
  add_subdirectory(test/runtime)
endif()
