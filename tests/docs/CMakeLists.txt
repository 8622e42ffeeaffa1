# Keeps the API reference and the first examples true. ranks.cmake builds the manual's snippets, which need MPI.

weft_add_script_test(docs/api_reference api_reference.cmake
  -DROOT=${PROJECT_SOURCE_DIR}/include/weft -DPAGE=${PROJECT_SOURCE_DIR}/docs/api.md)

function(expect_example name last_line)
  add_executable(docs_${name} ${PROJECT_SOURCE_DIR}/examples/${name}.cpp)
  target_link_libraries(docs_${name} PRIVATE weft_development weft_unoptimized)
  # clang-tidy reads the example's own build.
  set_target_properties(docs_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME docs/${name} COMMAND docs_${name})
  set_tests_properties(docs/${name} PROPERTIES TIMEOUT ${WEFT_TEST_TIMEOUT} PASS_REGULAR_EXPRESSION "\n${last_line}\n$")
endfunction()

expect_example(expression "sum=65 max=60")
# The noise has a variance of 0.01, which 256 points turn into an error of about 0.006 in each slope.
expect_example(linear_regression "loss=0[.]0(09|1[01])[0-9]* max_slope_error=0[.]0[01][0-9]*")
