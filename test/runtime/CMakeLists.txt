# The addon again, with the CUDA sources compiled as C++ against the host runtime in this folder.
add_library(host_runtime OBJECT fibers.cc idle.cc memory.cc streams.cc)
target_include_directories(host_runtime PUBLIC .)
# Shadow stacks do not allow fibers.
target_compile_options(host_runtime PRIVATE -fcf-protection=none)

set_source_files_properties(${CUDA_SOURCES} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xc++)
add_addon(sparse_frame_host ${CUDA_SOURCES} symbols.cc)
target_link_options(sparse_frame_host PRIVATE LINKER:--wrap=dlsym)
target_link_libraries(sparse_frame_host PRIVATE host_runtime)

add_executable(planted planted.cc)
target_link_libraries(planted PRIVATE host_runtime Threads::Threads)
set_target_properties(planted PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${SPARSE_FRAME_OUTPUT}")
