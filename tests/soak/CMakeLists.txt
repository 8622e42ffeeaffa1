# tools/soak.sh builds these. Other builds only list them, for clang-tidy.

weft_unite(sources soak collectives.cpp kills.cpp pause.cpp training.cpp)
add_executable(weft_soak EXCLUDE_FROM_ALL ${sources})
target_link_libraries(weft_soak PRIVATE weft_testing GTest::gtest_main)

# The part that runs under ThreadSanitizer.
add_executable(weft_soak_collectives EXCLUDE_FROM_ALL collectives.cpp)
target_link_libraries(weft_soak_collectives PRIVATE weft_testing GTest::gtest_main)
set_target_properties(weft_soak_collectives PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# The job that faults.sh disturbs.
if(TARGET weft::mpi)
  add_executable(weft_soak_job EXCLUDE_FROM_ALL job.cpp)
  target_link_libraries(weft_soak_job PRIVATE weft_testing weft::mpi)
endif()
