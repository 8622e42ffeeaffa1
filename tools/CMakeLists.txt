# Programs for `./dev parity` and `./dev ulps`, each built only when it is named.

add_executable(vit_logits EXCLUDE_FROM_ALL vit_logits.cpp)
target_include_directories(vit_logits PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(vit_logits PRIVATE weft_development)

add_executable(ulps EXCLUDE_FROM_ALL ulps.cpp)
target_include_directories(ulps PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ulps PRIVATE weft_development)
