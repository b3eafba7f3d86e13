#include "command/destinations/log/log_file.h"

#include "command/base/error.h"
#include "command/base/text.h"

namespace wal2json::command {
namespace {

constexpr size_t kDigits = 12;

}  // namespace

std::string log_file_name(uint64_t number, bool is_compressed) {
  return fmt::format("{:0{}}.jsonl{}", number, kDigits, is_compressed ? ".zst" : "");
}

uint64_t log_file_number(std::string_view name) {
  return name.find(".jsonl") == kDigits ? parse_number(name.substr(0, kDigits)).value_or(0) : 0;
}

Compressor::Compressor(bool is_on) {
  if (!is_on) return;
  context_.reset(ZSTD_createCCtx());
  // The fastest level keeps up with the server, and JSON gains little from the others.
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  output_.resize(ZSTD_CStreamOutSize());
}

void Compressor::pass(std::string_view text, bool ends_frame,
                      const std::function<void(std::string_view)>& put) {
  if (context_ == nullptr) return put(text);
  ZSTD_inBuffer input{text.data(), text.size(), 0};
  size_t left = 0;
  do {
    ZSTD_outBuffer output{output_.data(), output_.size(), 0};
    left = ZSTD_compressStream2(context_.get(), &output, &input,
                                ends_frame ? ZSTD_e_end : ZSTD_e_continue);
    if (ZSTD_isError(left) != 0) {
      throw Error(Error::kPermanent,
                  fmt::format("could not compress: {}", ZSTD_getErrorName(left)));
    }
    put({output_.data(), output.pos});
  } while (ends_frame ? left > 0 : input.pos < input.size);
}

}  // namespace wal2json::command
