#pragma once

// An encoding between the parser and a sink that records.

#include "command/encodings/formats.h"
#include "common.h"
#include "support/recording_sink.h"

namespace wal2json::command::test {

class Encoded {
 public:
  explicit Encoded(std::string_view format, Sink::Traits traits = {.has_topics = true},
                   const Entries& stored = {})
      : sink(traits),
        context{.name = "shop", .database = "db", .stored = stored},
        encoding_(
            std::ranges::find(formats(), format, &Format::name)->make_encoding(sink, context)) {}

  // Gives the events of just these lines.
  std::vector<RecordedEvent> write(const std::vector<std::string>& lines,
                                   From from = From::kStream) {
    parser_.read(fmt::to_string(fmt::join(lines, "\n")), from, [&](const Change& change) {
      if (change.parts.empty()) written = encoding_->encode(change);
      for (const Change& part : change.parts) written = encoding_->encode(part);
    });
    return std::exchange(sink.events, {});
  }

  RecordingSink sink;
  Context context;
  Destination::Written written{};  // of the last change

 private:
  Parser parser_{3, false};
  std::unique_ptr<Encoding> encoding_;
};

}  // namespace wal2json::command::test
