# The simulator's own tests.

file(GLOB selftests CONFIGURE_DEPENDS selftests/*_selftest.cpp)
weft_unite(source selftests ${selftests})
add_executable(simulator_selftest ${source})
target_link_libraries(simulator_selftest PRIVATE weft_simulator weft_testing weft_unoptimized GTest::gtest_main)
gtest_discover_tests(simulator_selftest TEST_PREFIX simulator/
  DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT ${WEFT_TEST_TIMEOUT} PROPERTIES TIMEOUT ${WEFT_TEST_TIMEOUT})
