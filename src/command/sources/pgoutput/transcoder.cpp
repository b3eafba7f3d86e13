#include "command/sources/pgoutput/transcoder.h"

namespace wal2json::command::pgoutput {

std::unique_ptr<Transcoder> Transcoder::for_database(const Connection& sql) {
  const std::string stored = sql.parameter("server_encoding");
  const bool is_converted =
      stored != "UTF8" && sql.parameter("client_encoding") == "UTF8" && stored != "SQL_ASCII";
  return is_converted ? std::make_unique<Transcoder>(sql) : nullptr;
}

Transcoder::Transcoder(const Connection& sql)
    : encoding_(sql.parameter("server_encoding")),
      encoding_number_(pg_char_to_encoding(encoding_.c_str())),
      sql_(sql.another(Connection::Mode::kSql)) {
  sql_.limit_waits(60s);
}

// In a server's encoding, no byte of a longer character is ASCII.
std::string Transcoder::to_utf8(std::string_view text) {
  const std::lock_guard lock(mutex_);
  std::string result;
  while (!text.empty()) {
    const bool is_plain = is_ascii(text.substr(0, 1));
    const std::string_view character =
        text.substr(0, is_plain ? 1 : PQmblen(text.data(), encoding_number_));
    result += is_plain ? character : std::string_view(converted(character));
    text.remove_prefix(character.size());
  }
  return result;
}

std::string Transcoder::from_utf8(std::string_view text) {
  const std::lock_guard lock(mutex_);
  return from_hex(
      sql_.query(fmt::format("SELECT encode(convert_to({}, getdatabaseencoding()), 'hex') AS bytes",
                             sql_.literal(text)))
          .text(0, "bytes"));
}

const std::string& Transcoder::converted(std::string_view character) {
  if (const auto known = characters_.find(std::string(character)); known != characters_.end())
    return known->second;
  std::string text = "\xEF\xBF\xBD";
  try {
    text = sql_.query(fmt::format(
                          "SELECT convert_from(decode('{}', 'hex'), getdatabaseencoding()) AS text",
                          to_hex(character)))
               .text(0, "text");
  } catch (const ServerError& error) {
    if (!error.sqlstate.starts_with("22")) throw;
    warn(fmt::format("sending U+FFFD for the character 0x{}, which has no form in UTF-8",
                     to_hex(character)));
  }
  return characters_[std::string(character)] = text;
}

}  // namespace wal2json::command::pgoutput
