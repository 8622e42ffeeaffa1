# tools/fuzz.sh builds this, with clang and the sanitizers. Other builds only list it, for clang-tidy.

add_executable(weft_fuzz EXCLUDE_FROM_ALL fuzz.cpp)
target_compile_options(weft_fuzz PRIVATE -fsanitize=fuzzer)
target_link_options(weft_fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(weft_fuzz PRIVATE weft_testing GTest::gtest)
