# `./dev bench cliffs`. The series only instantiate the library's templates, at length, so clang-tidy leaves them out.

add_library(weft_series OBJECT arrays.cpp attention.cpp images.cpp products.cpp)
set_target_properties(weft_series PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(weft_series PUBLIC weft_development benchmark::benchmark)

add_executable(weft_cliffs main.cpp)
target_link_libraries(weft_cliffs PRIVATE weft_series)
