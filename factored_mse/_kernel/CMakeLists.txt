cmake_minimum_required(VERSION 3.18)
project(factored_mse_kernel LANGUAGES CXX)

option(FMSE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_kernel NOMINSIZE LTO
  bindings.cpp circuit.cpp counting.cpp leaves.cpp manager.cpp products.cpp regression.cpp scanner.cpp stack.cpp)
target_link_libraries(_kernel PRIVATE Threads::Threads)

if(MSVC)
  # Standard lambdas, and a std::mutex that works with whichever C++ runtime the process has loaded.
  target_compile_options(_kernel PRIVATE /permissive- /bigobj /utf-8)
  target_compile_definitions(_kernel PRIVATE _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
else()
  # Round each product, on processors with a fused multiply-add as on those without.
  target_compile_options(_kernel PRIVATE -ffp-contract=off)
endif()

if(FMSE_SANITIZE)
  target_compile_definitions(_kernel PRIVATE FMSE_SANITIZE)
  target_compile_options(_kernel PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all -g -O1)
  target_link_options(_kernel PRIVATE -fsanitize=address,undefined)
endif()

install(TARGETS _kernel LIBRARY DESTINATION factored_mse)
