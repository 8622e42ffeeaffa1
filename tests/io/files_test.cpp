// .npy and safetensors files, against those of NumPy and the safetensors package, and with every kind of damage.
#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <weft/io.hpp>
#include <weft/weft.hpp>

#include "io/scratch.hpp"
#include "support/errors.hpp"

namespace files_test {

using namespace weft;
using test::expect_error;
using test::fixture;
using test::read_file;
using testing::ElementsAre;
namespace fs = std::filesystem;
using Matrix = Tensor<float, 2, 3>;
using Floats = std::map<std::string, Array<float>>;

template <class X>
std::vector<double> values(const X& x) {
  std::vector<double> all;
  for (Index i = 0; i < x.size(); ++i) all.push_back(static_cast<double>(x.data()[i]));
  return all;
}

Matrix matrix() { return {{1, 2, 3}, {4, 5, 6}}; }

struct Files : testing::Test {
  const std::filesystem::path& npy(const std::string& dict, const std::string& data = "") const {
    test::write_file(file, "\x93NUMPY\1" + std::string{0, static_cast<char>(dict.size()), 0} + dict + data);
    return file;
  }

  const std::filesystem::path& safetensors(const std::string& json, const std::string& data = "") const {
    const auto length = std::bit_cast<std::array<char, 8>>(json.size());
    test::write_file(file, std::string(length.begin(), length.end()) + json + data);
    return file;
  }

  template <class To, class From>
  To converted(From value) const {
    io::save_npy(file, Array<From>({1}, {value}));
    return io::load_npy<Array<To>>(file).item();
  }

  const test::Scratch scratch;
  const std::filesystem::path file = scratch.path / "some.file";
};

using Npy = Files;

TEST_F(Npy, ReadsAnyVersionByteOrderAndMemoryOrder) {
  for (const std::string name : {"f4", "f2_v2", "f8_big_v3", "fortran"})
    EXPECT_THAT(values(io::load_npy<Matrix>(fixture("matrix_" + name + ".npy"))), ElementsAre(1, 2, 3, 4, 5, 6))
        << name;
  const auto cube = io::load_npy<Array<int>>(fixture("cube_i2_big_fortran.npy"));
  ASSERT_EQ(to_string(cube.shape()), "[2, 3, 4]");
  for (int i = 0; i < 24; ++i) EXPECT_EQ(cube.data()[i], i - 12);
  EXPECT_EQ(io::load_npy<Array<int>>(npy(R"({"shape":(1L,),"fortran_order":False,"descr":"u1"})", "\7")).item(), 7);
}

TEST_F(Npy, WritesTheBytesThatNumPyDoes) {
  const auto expect_same = [&](const auto& x, const std::string& name) {
    io::save_npy(file, x);
    EXPECT_EQ(read_file(file), read_file(fixture(name)));
  };
  expect_same(matrix() * 1.f, "matrix_f4.npy");
  expect_same(io::load_npy<Array<bfloat16>>(fixture("matrix_f4.npy")), "matrix_f4.npy");
  expect_same(Array<std::int64_t>({3}, {0, 9, 255}), "labels_i8.npy");
  expect_same(io::load_npy<Array<bool>>(fixture("mask.npy")), "mask.npy");
  expect_same(Tensor<double>(2.5), "scalar.npy");
  expect_same(io::load_npy<Array<float>>(fixture("empty.npy")), "empty.npy");
  EXPECT_THAT(test::names_in(scratch.path), ElementsAre("some.file"));
}

TEST_F(Npy, ConvertsOnlyWhatFits) {
  EXPECT_THAT(values(io::load_npy<Array<std::uint8_t>>(fixture("labels_i8.npy"))), ElementsAre(0, 9, 255));
  expect_error([] { io::load_npy<Array<std::int8_t>>(fixture("labels_i8.npy")); }, {"255 at element 2", "fit i8"});
  expect_error([] { io::load_npy<Array<float>>(fixture("labels_i8.npy")); }, {"labels_i8.npy", "i64", "to f32"});
  EXPECT_EQ(converted<std::int8_t>(-128), -128);
  EXPECT_TRUE(converted<bool>(1));
  expect_error([&] { converted<std::int8_t>(-129); }, {"-129"});
  expect_error([&] { converted<std::uint64_t>(-1); }, {"-1", "u64"});
  expect_error([&] { converted<std::int64_t>(std::uint64_t{1} << 63); }, {"9223372036854775808"});
  expect_error([&] { converted<half>(65520.0); }, {"65520", "f16"});
  const auto& bad_bool = npy("{'descr':'|b1','fortran_order':False,'shape':()}", "\2");
  expect_error([&] { io::load_npy<Array<int>>(bad_bool); }, {"holds 2", "bool"});
}

TEST_F(Npy, RoundsFloatsOnce) {
  EXPECT_EQ(static_cast<float>(converted<half>(1 + 0x1p-11 + 0x1p-40)), 1 + 0x1p-10);
  EXPECT_EQ(static_cast<float>(converted<half>(1 + 0x1p-11)), 1);
  EXPECT_EQ(static_cast<float>(converted<half>(65519.999999)), 65504);
  EXPECT_TRUE(std::isinf(converted<float>(std::numeric_limits<double>::infinity())));
  EXPECT_TRUE(std::isnan(static_cast<float>(converted<half>(std::nan("")))));
}

TEST_F(Npy, RefusesBadFiles) {
  const auto refused = [](const std::filesystem::path& path, std::string_view cause) {
    expect_error([&] { io::load_npy<Matrix>(path); }, {path.string(), cause});
  };
  const std::string start = "{'descr':'<f4','fortran_order':False,'shape':";
  refused(file, "No such file");
  refused(fixture("published.safetensors"), "not a .npy file");
  refused(fixture("complex.npy"), "'<c8'");
  refused(fixture("records.npy"), "records");
  refused(fixture("empty.npy"), "f32[0, 3] in the file and f32[2, 3]");
  refused(npy("{'descr':'|O','fortran_order':False,'shape':()}"), "'|O'");
  refused(npy(start + "(1000000000000,)}"), "takes 4000000000000 bytes, but it has 0");
  refused(npy(start + "(4611686018427387904,4,0)}"), "too large");
  refused(npy(start + "(-1,)}"), "other than a size");
  refused(npy(start + "(1,1,1,1,1,1,1)}"), "more than 6 axes");
  refused(npy(start + "(),'shape':()}"), "repeated key 'shape'");
  refused(npy("{'shape':()}"), "lacks");
  refused(test::write_file(file, std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12)), "the limit is 65535");
  refused(test::write_file(file, std::string("\x93NUMPY\4\0", 8)), "version is 4.0");
}

using Safetensors = Files;

struct Mixed {
  Matrix weight;
  Array<bool> mask;
  Array<bfloat16> narrow;
  Array<float> empty;
  std::int64_t count;
};

const std::string note = "caf\xc3\xa9 \"x\"\n";

TEST_F(Safetensors, WritesTheBytesThatThePackageWasSeenToRead) {
  const Mixed tree{matrix(), Array<bool>({3}, {true, false, true}),
                   Array<bfloat16>({2}, {bfloat16(1.5f), bfloat16(-2.f)}), Array<float>::zeros({0, 3}), -5};
  io::save_safetensors(file, tree, {{"note", note}});
  EXPECT_EQ(read_file(file), read_file(fixture("weft/tree.safetensors")));

  const auto loaded = io::load_safetensors<Mixed>(file);
  EXPECT_EQ(values(loaded.weight), values(tree.weight));
  EXPECT_THAT(values(loaded.mask), ElementsAre(1, 0, 1));
  EXPECT_THAT(values(loaded.narrow), ElementsAre(1.5, -2));
  EXPECT_EQ(loaded.empty.shape(), tree.empty.shape());
  EXPECT_EQ(loaded.count, -5);
}

TEST_F(Safetensors, ListsAndReadsEntries) {
  const io::Safetensors published(fixture("published.safetensors"));
  EXPECT_EQ(published.names().size(), 5U);
  EXPECT_EQ(published.metadata().at("note"), note);
  EXPECT_EQ(published.type("position_ids"), "I16");
  EXPECT_EQ(to_string(published.shape("position_ids")), "[1, 3]");
  EXPECT_THAT(values(published.read<int>("position_ids")), ElementsAre(-1, 0, 300));
  EXPECT_THAT(values(published.read<double>("patches.weight", 21, 3)), ElementsAre(21, 22, 23));
  expect_error([&] { published.read<float>("patches.weight", 22, 3); }, {"published.safetensors", "f32[2, 3, 4]"});
  expect_error([&] { published.shape("other"); }, {"no entry 'other'"});
}

TEST_F(Safetensors, ReadsUnalignedEntriesBesideTypesThatNoTensorHolds) {
  const io::Safetensors odd(safetensors(R"({"\u0062":{"data_offsets":[1,5],"shape":[],"dtype":"I32"},)"
                                        R"("__metadata__":null,"a":{"dtype":"F4","shape":[2],"data_offsets":[0,1]}})",
                                        "x\1\1\1\1"));
  EXPECT_EQ(odd.read<int>("b").item(), 0x01010101);
  expect_error([&] { odd.read<float>("a"); }, {"'a'", "f4"});
}

TEST_F(Safetensors, RefusesBadHeaders) {
  const auto refused = [&](const std::string& json, std::string_view cause, const std::string& data = "12") {
    expect_error([&] { io::Safetensors(safetensors(json, data)).names(); }, {"some.file", cause});
  };
  const auto entry = [](const std::string& name, const std::string& shape, const std::string& offsets) {
    return "\"" + name + R"(":{"dtype":"U8","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
  };
  refused("{" + entry("a", "1", "0,1") + "," + entry("a", "1", "1,2") + "}", "key 'a' twice");
  refused("{" + entry("a", "2", "0,2") + "," + entry("b", "1", "1,2") + "}", "'b' overlaps");
  refused("{" + entry("a", "1", "1,2") + "}", "'a' follows a gap");
  refused("{" + entry("a", "1", "0,1") + "}", "1 bytes follow");
  refused("{" + entry("a", "3", "0,3") + "}", "cut short: 'a'");
  refused("{" + entry("a", "3", "0,2") + "}", "'a' is u8[3]");
  refused("{" + entry("a", "4294967296,4294967296", "0,0") + "}", "does not fit", "");
  refused("{" + entry("a", "1,1,1,1,1,1,3", "0,2") + "}", "does not fit");
  refused("{" + entry("a", "1,1,1,1,1,4294967296,4294967296", "0,0") + "}", "too large", "");
  refused("{" + entry("a", "-2", "0,2") + "}", "negative");
  refused("{" + entry("a", "2", "0,2.0") + "}", "a float in its data_offsets");
  refused("{" + entry("a", std::string(100'000, '['), "0,2") + "}", "a list in its shape");
  refused("{" + entry("__metadata__", "2", "0,2") + "}", "'__metadata__' cannot have a list");
  refused("{" + entry("\xff", "2", "0,2") + "}", "UTF-8");
  refused(R"({"a":{"dtype":"U8","dtype":"U8"}})", "'dtype' twice");
  refused(R"({"a":{"dtype":"U8"}})", "needs a dtype, a shape");
  refused(R"({"__metadata__":{"k":"1","k":"2"}})", "'k' twice");
  refused(R"({"__metadata__":{"k":1}})", "a number in its k");
  refused("[]", "not JSON");
  refused(R"({"a\u001b[2J\u0000\n":1})", R"('a\x1b[2J\x00\x0a' cannot have a number)");
  expect_error([&] { io::Safetensors(test::write_file(file, "some other file")).names(); }, {"limit of 100000000"});
}

TEST_F(Safetensors, LoadsTheRestBesideAnEntryThatNoArrayHolds) {
  const io::Safetensors seven(fixture("seven_axes.safetensors"));
  Floats model{{"matrix", {}}};
  seven.load(model, {.unused = io::Unused::ignore});
  EXPECT_THAT(values(model["matrix"]), ElementsAre(1, 2, 3, 4, 5, 6));
  expect_error([&] { seven.load(model); }, {"no leaf takes its entry 'seven'"});
  expect_error([&] { seven.read<int>("seven"); }, {"'seven' has more than 6 axes"});
  model["seven"];
  expect_error([&] { seven.load(model); }, {"seven has more than 6 axes"});

  const io::Safetensors newer(safetensors(R"({"a":{"dtype":"F128","shape":[],"data_offsets":[0,16]},)"
                                          R"("b":{"dtype":"U8","shape":[],"data_offsets":[16,17]}})",
                                          std::string(17, '\7')));
  EXPECT_EQ(newer.read<int>("b").item(), 7);
  expect_error([&] { newer.read<float>("a"); }, {"'a' holds elements of a type that Weft does not read"});
}

TEST_F(Safetensors, SaysWhatAnotherFileIs) {
  const auto refused = [&](const std::string& bytes, std::string_view kind, std::string_view remedy) {
    test::write_file(file, bytes);
    expect_error([&] { io::load_safetensors<Matrix>(file); }, {"some.file", kind, remedy});
    expect_error([&] { io::load_npy<Matrix>(file); }, {"some.file", kind, remedy});
  };
  const auto zip = [](const std::string& member) {
    return "PK\3\4" + std::string(22, '\0') + std::string{static_cast<char>(member.size()), 0, 0, 0} + member;
  };
  refused("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 435755784\n", "Git LFS", "git lfs pull");
  refused(zip("archive/data.pkl"), "a PyTorch file", "torch.load");
  refused("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.", "a PyTorch file", "torch.load");
  refused(zip("model.txt"), "a zip archive", "Unpack");
  refused(read_file(fixture("plain.npz")), "a .npz file", "io::load_npz");
  refused("\x89HDF\r\n\x1a\n", "an HDF5 file", "Python");
  refused("\x80\x04}\x94.", "a Python pickle", "Python");
  refused(std::string("\x1f\x8b\x08\0\0\0\0\0\0\3", 10), "a gzip file", "Unpack");
  refused("<!doctype html>", "a web page", "Download the file itself");
  expect_error([] { io::Safetensors(fixture("mask.npy")).names(); }, {"it is a .npy file", "io::load_npy"});
}

TEST_F(Safetensors, NoticesThatAnOpenFileWasOverwritten) {
  io::save_safetensors(file, matrix());
  const io::Safetensors replaced(file);
  io::save_safetensors(file, Matrix{});
  EXPECT_THAT(values(replaced.read<float>("")), ElementsAre(1, 2, 3, 4, 5, 6));

  const io::Safetensors overwritten(file);
  test::write_file(file, read_file(fixture("published.safetensors")));
  Matrix kept = matrix();
  expect_error([&] { overwritten.read<float>(""); }, {"some.file", "overwritten since it was opened"});
  expect_error([&] { overwritten.load(kept); }, {"overwritten"});
  EXPECT_EQ(kept(0, 0), 1);
}

TEST_F(Safetensors, LoadsInPlaceOrNotAtAll) {
  io::save_safetensors(file, std::pair(matrix(), Array<int>({2}, {1, 300})));
  std::pair<Matrix, Array<std::uint8_t>> narrow;
  expect_error([&] { io::load_safetensors(file, narrow); }, {"some.file", "1 holds 300", "Nothing was loaded"});
  EXPECT_EQ(narrow.first(0, 0), 0);

  std::pair<Matrix, Array<int>> tree;
  const Matrix copy = tree.first;
  io::load_safetensors(file, tree);
  EXPECT_EQ(copy(1, 2), 0);
  float* const pinned = tree.first.data();
  pinned[5] = 0;
  io::load_safetensors(file, tree);
  EXPECT_EQ(pinned[5], 6);

  io::save_safetensors(file, std::pair(matrix(), matrix()));
  std::pair read_only(Matrix{}, Matrix::view(copy.data()));
  expect_error([&] { io::load_safetensors(file, read_only); }, {"cannot load 1 from", "const memory"});
  EXPECT_EQ(read_only.first(0, 0), 0);
}

TEST_F(Safetensors, AFailedSaveLeavesTheOldFile) {
  test::write_file(file, "old");
  expect_error([&] { io::save_safetensors(file, matrix(), {{"k", "\xff"}}); }, {"some.file", "UTF-8"});
  expect_error([&] { io::save_safetensors(file, Floats{{"__metadata__", {}}}); }, {"two entries"});
  expect_error([&] { io::save_safetensors(scratch.path, matrix()); }, {"not a regular file"});
  expect_error([&] { io::save_safetensors(scratch.path / "no/such", matrix()); }, {"no/such", "No such file"});
  EXPECT_EQ(read_file(file), "old");
  EXPECT_THAT(test::names_in(scratch.path), ElementsAre("some.file"));
}

using Saving = Files;

TEST_F(Saving, ReplacesTheTargetOfASymbolicLink) {
  const fs::path target = scratch.path / "store/weights";
  fs::create_directory(target.parent_path());
  fs::create_symlink("weights", scratch.path / "store/latest");
  fs::create_symlink("store/latest", file);

  io::save_npy(file, matrix());  // The target does not exist yet.
  EXPECT_EQ(read_file(target), read_file(fixture("matrix_f4.npy")));
  io::save_safetensors(file, matrix() * 2.f);
  EXPECT_EQ(io::load_safetensors<Matrix>(target)(1, 2), 12);
  EXPECT_TRUE(fs::is_symlink(file) && fs::is_symlink(scratch.path / "store/latest"));
  EXPECT_THAT(test::names_in(target.parent_path()), ElementsAre("latest", "weights"));

  fs::create_symlink("loop", scratch.path / "loop");
  expect_error([&] { io::save_npy(scratch.path / "loop", matrix()); }, {"loop", "symbolic links"});
}

TEST_F(Saving, LeavesAWriteProtectedFile) {
  test::write_file(file, "old");
  fs::permissions(file, fs::perms::owner_read | fs::perms::others_read);
  fs::permissions(scratch.path, fs::perms::all);
  const Matrix x = matrix();
  const auto save = [&] {
    constexpr uid_t nobody = 65534;
    if (geteuid() == 0 && seteuid(nobody) != 0) _exit(2);  // Root may write to anything.
    try {
      io::save_npy(file, x);
    } catch (const Error& error) {
      _exit(std::string_view(error.what()).ends_with("some.file: Permission denied") ? 0 : 3);
    }
    _exit(1);
  };
  EXPECT_EXIT(save(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(read_file(file), "old");
}

using Mapping = Files;

struct Model {
  std::array<Matrix, 2> blocks;
  Tensor<float, 2> scale;
  Tensor<float, 12, 2> patches;
};

const io::Mapping rules = {{.leaf = "blocks.*", .from = {"encoder.layer.*.dense.weight"}, .permute = {1, 0}},
                           {.leaf = "scale", .from = {"encoder.norm.weight", "encoder.norm.gamma"}},
                           {"patches", {"patches.weight"}, {1, 2, 0}, {-1, 3, 4}}};

TEST_F(Mapping, LoadsAndSavesAPublishedLayout) {
  const auto path = fixture("published.safetensors");
  expect_error([&] { io::load_safetensors<Model>(path, {rules}); }, {"no leaf takes its entry 'position_ids'"});
  const auto model = io::load_safetensors<Model>(path, {.rules = rules, .unused = io::Unused::ignore});
  EXPECT_THAT(values(model.blocks[1]), ElementsAre(2, 4, 6, 8, 10, 12));
  EXPECT_THAT(values(model.scale), ElementsAre(1, 2));
  for (int i = 0; i < 24; ++i) EXPECT_EQ(model.patches(i % 12, i / 12), i);

  io::save_safetensors(file, model, {}, rules);
  const io::Safetensors saved(file);
  const io::Safetensors published(path);
  EXPECT_TRUE(saved.contains("encoder.norm.weight"));
  for (const char* name : {"encoder.layer.0.dense.weight", "patches.weight"}) {
    EXPECT_EQ(saved.shape(name), published.shape(name));
    EXPECT_EQ(values(saved.read<float>(name)), values(published.read<float>(name)));
  }
}

TEST_F(Mapping, PermutesAndConvertsMoreThanOnePiece) {
  constexpr Index rows = 301, columns = 499;
  auto large = Array<float>::zeros({rows, columns});
  for (Index i = 0; i < large.size(); ++i) large.data()[i] = static_cast<float>(i);
  io::save_safetensors(file, large);
  const auto turned = io::load_safetensors<Array<double>>(file, {{{.leaf = "", .permute = {1, 0}}}});
  for (Index i = 0; i < large.size(); ++i) ASSERT_EQ(turned(i % columns, i / columns), i);
}

TEST_F(Mapping, EitherNameOfATiedWeightLoads) {
  const auto load = [&](const Floats& saved) {
    io::save_safetensors(file, saved);
    Floats model{{"tied", {}}};
    io::load_safetensors(file, model, {.rules = {{.leaf = "tied", .from = {"embedding", "head"}}}});
    return values(model["tied"]);
  };
  const Array<float> weight({2}, {1, 2});
  EXPECT_THAT(load({{"embedding", weight}}), ElementsAre(1, 2));
  EXPECT_THAT(load({{"head", weight}}), ElementsAre(1, 2));
  EXPECT_THAT(load({{"embedding", weight}, {"head", weight}}), ElementsAre(1, 2));
  expect_error([&] { load({{"embedding", weight}, {"head", Array<float>({2}, {1, 3})}}); }, {"tied, but they differ"});
  expect_error([&] { load({}); }, {"no entry 'embedding' or 'head' for tied"});
}

TEST_F(Mapping, KeepsANewHeadOnRequest) {
  io::save_safetensors(file, Floats{{"body", Array<float>({1}, {1})}});
  Floats model{{"body", {}}, {"head", Array<float>({1}, {5})}};
  expect_error([&] { io::load_safetensors(file, model); }, {"no entry 'head'"});
  Floats odd{{"a\nb", {}}};
  expect_error([&] { io::load_safetensors(file, odd); }, {R"(no entry 'a\x0ab')"});
  io::load_safetensors(file, model, {.missing = io::Missing::keep});
  EXPECT_EQ(model["body"].item(), 1);
  EXPECT_EQ(model["head"].item(), 5);
}

TEST_F(Mapping, RefusesToLoadNothing) {
  const io::LoadOptions lenient{.unused = io::Unused::ignore, .missing = io::Missing::keep};
  Floats model{{"body", {}}};
  io::save_safetensors(file, Floats{{"module.body", {}}});
  expect_error([&] { io::load_safetensors(file, model, lenient); }, {"some.file", "'module.body'", "wants 'body'"});
  expect_error([&] { io::load_safetensors<Floats>(file, lenient); }, {"the model has no leaves"});
  io::save_safetensors(file, Floats{});
  expect_error([&] { io::load_safetensors(file, model, lenient); }, {"The file is empty"});
  EXPECT_TRUE(io::load_safetensors<Floats>(file).empty());
}

TEST_F(Mapping, RefusesBadRules) {
  std::map<std::string, Matrix> model{{"w", matrix()}};
  io::save_safetensors(file, model);
  const auto refused = [&](const io::Rule& rule, std::string_view cause, bool saving_too = true) {
    expect_error([&] { io::load_safetensors(file, model, {{rule}}); }, {"some.file", cause});
    if (saving_too) expect_error([&] { io::save_safetensors(file, model, {}, {rule}); }, {"some.file", cause});
  };
  refused({.leaf = "w*"}, "'w*' matches no leaf");
  refused({.leaf = "w", .from = {"*"}}, "too few *");
  refused({.leaf = "w", .permute = {1, 1}}, "each axis from 0 to 1");
  refused({.leaf = "w", .permute = {0}}, "permutes 1 axes");
  refused({.leaf = "w", .file_shape = {4, -1}}, "cannot reshape [4, -1] to the [2, 3] of w");
  refused({.leaf = "w", .file_shape = {1, 6}}, "its rule says [1, 6]", false);
  refused({.leaf = "w", .permute = {1, 0}}, "[3, 2] once permuted", false);
}

using Shards = Files;

TEST_F(Shards, LoadThroughTheirIndexAlsoFromHuggingFacesCache) {
  const std::string index = "model.safetensors.index.json";
  const fs::path snapshot = scratch.path / "snapshots/0123";
  fs::create_directories(snapshot);
  fs::create_directory(scratch.path / "blobs");
  int blobs = 0;
  for (const std::string& name : test::names_in(fixture(""))) {
    if (!name.starts_with("model")) continue;
    const std::string blob = "blobs/" + std::to_string(blobs++);
    fs::copy_file(fixture(name), scratch.path / blob);
    fs::create_symlink("../../" + blob, snapshot / name);
  }
  ASSERT_GT(blobs, 2);

  for (const fs::path& path : {fixture(index), snapshot / index}) {
    const auto model = io::load_safetensors<Model>(path, {.rules = rules, .spare = {"position_ids"}});
    EXPECT_THAT(values(model.blocks[1]), ElementsAre(2, 4, 6, 8, 10, 12));
    EXPECT_EQ(model.patches(11, 1), 23);
    const io::Safetensors shards(path);
    EXPECT_EQ(shards.names(), io::Safetensors(fixture("published.safetensors")).names());
    EXPECT_THAT(values(shards.read<int>("position_ids")), ElementsAre(-1, 0, 300));
    EXPECT_EQ(shards.metadata().at("format"), "pt");
  }
}

TEST_F(Shards, MustLieInTheFolderAndAgreeWithTheIndex) {
  io::save_safetensors(scratch.path / "one", Floats{{"a", {}}, {"both", Array<float>({1}, {1})}});
  io::save_safetensors(scratch.path / "two", Floats{{"b", {}}, {"both", Array<float>({1}, {2})}});
  const auto open = [&](const std::string& map) {
    return io::Safetensors(test::write_file(file, R"({"metadata":{"weight_map":[1]},"weight_map":)" + map + "}"));
  };
  const auto refused = [&](const std::string& map, std::string_view cause) {
    expect_error([&] { open(map); }, {cause});
  };
  EXPECT_EQ(open(R"({"a":"one","b":"./two","both":"two"})").read<float>("both").item(), 2);
  EXPECT_THAT(open(R"({"a":"one"})").names(), ElementsAre("a", "both"));
  refused(R"({"a":"one","b":"two"})", "two shards have 'both'");
  refused(R"({"b":"one"})", "puts 'b' in one, which has no such entry");
  refused(R"({"a":"three"})", "three: No such file");
  refused(R"({"a":"one","a":"one"})", "'a' twice");
  const std::string roundabout = "../" + scratch.path.filename().string() + "/one";
  for (const std::string& shard : {roundabout, (scratch.path / "one").string(), std::string(R"(one\u0000)")})
    refused(R"({"a":")" + shard + "\"}", "does not name a file within its folder");
  for (const char* map : {"[]", R"("one")", R"({"a":1})", R"({"a":{}})"}) refused(map, "must be an object");
  expect_error([&] { io::Safetensors(test::write_file(file, R"({"depth":1})")).names(); }, {"no 'weight_map'"});
}

}  // namespace files_test
