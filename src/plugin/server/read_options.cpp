// The only place where C++ exceptions meet the server. An ERROR is a longjmp that skips
// destructors, so nothing is reported until the catch block and all its locals are gone.

#include "plugin/server/read_options.h"

#include "plugin/server/memory.h"
#include "plugin/server/versions.h"

namespace wal2json {
namespace {

char* setting = nullptr;

std::optional<int> server_integer(const char* text) {
  int value = 0;
  return parse_int(text, &value, 0, nullptr) ? std::optional(value) : std::nullopt;
}

std::optional<bool> server_boolean(const char* text) {
  bool value = false;
  return parse_bool(text, &value) ? std::optional(value) : std::nullopt;
}

int server_character_length(const char* text) {
  return pg_encoding_mblen(GetDatabaseEncoding(), text);
}

constexpr ServerSyntax kSyntax{server_boolean, server_integer, server_character_length};

// Neither is set if memory ran out.
struct Outcome {
  std::unique_ptr<Options> options;
  std::optional<OptionError> error;
};

std::vector<Argument> arguments_in(const List* list) {
  std::vector<Argument> arguments;
  for (int index = 0; index < list_length(list); ++index) {
    const auto* element = static_cast<const DefElem*>(list_nth(list, index));
    arguments.push_back({element->defname});
    if (element->arg != nullptr) arguments.back().value = string_in(element->arg);
  }
  return arguments;
}

void parse_into(Outcome& outcome, const List* list, Mistakes mistakes) noexcept {
  ServerSyntax syntax = kSyntax;
  syntax.collects_short_entries = mistakes == Mistakes::kCollect;
  try {
    outcome.options = std::make_unique<Options>(
        parse_options(arguments_in(list), setting != nullptr ? setting : "", syntax));
  } catch (OptionError& error) {
    outcome.error.emplace(std::move(error));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the outcome stays empty
  }
}

int sqlstate_of(OptionError::Kind kind) {
  switch (kind) {
    case OptionError::Kind::kInvalidName: return ERRCODE_INVALID_NAME;
    case OptionError::Kind::kNotSupported: return ERRCODE_FEATURE_NOT_SUPPORTED;
    case OptionError::Kind::kLimitExceeded: return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
    default: return ERRCODE_INVALID_PARAMETER_VALUE;
  }
}

void report(int level, int sqlstate, const Notice& notice) {
  ereport(level, errcode(sqlstate),
          errmsg("%s%s", notice.from_setting ? "in setting wal2json.options: " : "",
                 notice.message.c_str()),
          notice.detail.empty() ? 0 : errdetail("%s", notice.detail.c_str()),
          notice.hint.empty() ? 0 : errhint("%s", notice.hint.c_str()));
}

// As SQL does with a long name.
void truncate_publication_names(Filters& filters) {
  if (!filters.publications) return;
  for (std::string& name : *filters.publications) {
    const int length = pg_mbcliplen(name.c_str(), static_cast<int>(name.size()), NAMEDATALEN - 1);
    name.resize(static_cast<size_t>(length));
  }
}

// The context's reset callback is in place before there is anything to free.
Outcome& make_outcome(MemoryContext context) {
  auto* outcome = new (MemoryContextAlloc(context, sizeof(Outcome))) Outcome;
  at_reset_of(
      context, [](void* owned) { std::destroy_at(static_cast<Outcome*>(owned)); }, outcome);
  return *outcome;
}

}  // namespace

void define_setting() {
  DefineCustomStringVariable(kOptionsSetting, "Default options for the wal2json plugin.",
                             "Items of the form name=value, with spaces between them.", &setting,
                             "", PGC_USERSET, 0, nullptr, nullptr, nullptr);
}

const Options& read_options(const List* arguments, MemoryContext memory, Mistakes mistakes) {
  Outcome& outcome = make_outcome(memory);
  parse_into(outcome, arguments, mistakes);
  if (outcome.error) report(ERROR, sqlstate_of(outcome.error->kind), outcome.error->notice);
  if (outcome.options == nullptr) {
    ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
            errdetail("Failed while reading the options of wal2json."));
  }
  for (const Notice& warning : outcome.options->warnings) {
    if (mistakes == Mistakes::kReport) report(WARNING, ERRCODE_WARNING, warning);
  }
  truncate_publication_names(outcome.options->filters);
  return *outcome.options;
}

}  // namespace wal2json
