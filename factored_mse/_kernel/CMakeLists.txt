cmake_minimum_required(VERSION 3.18)
project(factored_mse_kernel LANGUAGES CXX)

option(FMSE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(FMSE_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_kernel NOMINSIZE LTO
  bindings.cpp bindings_dense.cpp bindings_forest.cpp bindings_listed.cpp circuit.cpp counting.cpp forest.cpp graph.cpp
  grid.cpp leaves.cpp manager.cpp nearest.cpp products.cpp ranking.cpp regression.cpp relaxation.cpp scanner.cpp search.cpp
  stack.cpp tally.cpp trie.cpp trie_sorting.cpp trie_walking.cpp walks.cpp workers.cpp
  bindings_beliefs.cpp ceiling.cpp controller.cpp pomdp.cpp trials.cpp
  bindings_fitting.cpp bit_rows.cpp expectations.cpp options.cpp)
target_link_libraries(_kernel PRIVATE Threads::Threads)

if(MSVC)
  # Standard lambdas, and a std::mutex that works with whichever C++ runtime the process has loaded.
  target_compile_options(_kernel PRIVATE /permissive- /bigobj /utf-8)
  target_compile_definitions(_kernel PRIVATE _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
else()
  # Round each product, on processors with a fused multiply-add as on those without.
  target_compile_options(_kernel PRIVATE -ffp-contract=off)
endif()

# The processor is asked at run time whether it can use this file, so one wheel runs anywhere.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#if !defined(__x86_64__) && !defined(_M_X64)\n#error\n#endif\nint main() {}" FMSE_X86)
if(FMSE_X86)
  target_sources(_kernel PRIVATE walks_avx2.cpp)
  target_compile_definitions(_kernel PRIVATE FMSE_HAS_AVX2)
  set_source_files_properties(walks_avx2.cpp PROPERTIES COMPILE_OPTIONS "$<IF:$<BOOL:${MSVC}>,/arch:AVX2,-mavx2>")
endif()

if(FMSE_SANITIZE OR FMSE_SANITIZE_THREADS)
  set(sanitizers "-fsanitize=$<IF:$<BOOL:${FMSE_SANITIZE}>,address$<COMMA>undefined,thread>")
  target_compile_definitions(_kernel PRIVATE FMSE_SANITIZE)
  target_compile_options(_kernel PRIVATE ${sanitizers} -fno-sanitize-recover=all -g -O1)
  target_link_options(_kernel PRIVATE ${sanitizers})
endif()

install(TARGETS _kernel LIBRARY DESTINATION factored_mse)
