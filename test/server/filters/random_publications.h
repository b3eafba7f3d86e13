#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "support/connection.h"
#include "support/random.h"
#include "support/text.h"

namespace wal2json::test {

// Two plain tables and a partition tree, each table with its own column order; random publications
// of them; and transactions that change rows, publications and tables. It makes no effort to write
// only what the server allows: a statement that is refused is left out.
class RandomPublications {
 public:
  RandomPublications(Connection& connection, Random& random)
      : db_(connection), random_(random), major_(connection.server_major()) {
    db_.exec("CREATE SCHEMA other; SET search_path = public, other");
    create_tables();
    names_.resize(random_.between(1U, 3U));
    for (size_t i = 0; i < names_.size(); ++i) {
      names_[i] = 'p' + std::to_string(i);
      while (!attempt("CREATE PUBLICATION " + names_[i] + contents() + " WITH " + parameters())) {
      }
    }
  }

  std::string names() const { return join(names_, ","); }

  // Every statement that has succeeded.
  const std::string& script() const { return script_; }

  // Gives the transaction's id.
  uint32_t run_transaction() {
    script_ += "-- the next transaction\n";
    db_.exec("BEGIN");
    // Only first: pgoutput does not notice all of these in a table that it has already met.
    if (random_.one_in(3)) attempt(alter_table());
    for (int i = 0; i < 16; ++i) attempt(random_.one_in(8) ? alter_publication() : change_rows());
    const std::string xid = db_.value("SELECT txid_current()");
    db_.exec("COMMIT");
    return static_cast<uint32_t>(std::stoul(xid));
  }

 private:
  // With a key, an old row has only id and part.
  static constexpr std::array kKeyFilters{"id % 2 = 0", "id % 3 <> part", "part < 2",
                                          "nullif(id % 4, 1) > 0"};
  static constexpr std::array kOtherFilters{"amount > 4", "label IS NULL OR label < 'c'",
                                            "left(body, 1) = 'a'", "twice > 8"};
  static constexpr std::array kTables{"plain",  "lone",   "root",   "root",  "middle",
                                      "leaf_a", "leaf_b", "leaf_c", "leaf_d"};
  static constexpr std::array kAttachments{
      "ALTER TABLE root ATTACH PARTITION middle FOR VALUES IN (0, 1)",
      "ALTER TABLE root ATTACH PARTITION leaf_c FOR VALUES IN (2)",
      "ALTER TABLE root ATTACH PARTITION leaf_d FOR VALUES IN (3)",
      "ALTER TABLE middle ATTACH PARTITION leaf_a FOR VALUES IN (0)",
      "ALTER TABLE middle ATTACH PARTITION leaf_b FOR VALUES IN (1)"};

  void create_tables() {
    create_table("plain", random_.one_in(2));
    create_table("lone", random_.one_in(2));
    // pgoutput labels an old row by the root's identity, so a tree keeps to one.
    const bool full = random_.one_in(2);
    for (const char* name : {"root", "middle"})
      create_table(name, full, "PARTITION BY LIST (part)");
    for (const char* name : {"leaf_a", "leaf_b", "leaf_c", "leaf_d"}) create_table(name, full);
    for (const char* attachment : kAttachments) run(attachment);
  }

  void create_table(const std::string& name, bool full, const std::string& clause = "") {
    std::vector<std::string> columns{"id int",
                                     "part int",
                                     "gone int",
                                     "amount int",
                                     "label text",
                                     "body text",
                                     "twice int GENERATED ALWAYS AS (amount * 2) STORED"};
    if (major_ >= 18 && !full) columns.emplace_back("next int GENERATED ALWAYS AS (id + 1)");
    for (size_t i = columns.size(); i > 1; --i)
      std::swap(columns[i - 1], columns[random_.below(i)]);
    run("CREATE TABLE " + schema() + '.' + name + " (" + join(columns) +
        ", PRIMARY KEY (id, part)) " + clause);
    run("ALTER TABLE " + name + " DROP gone, ALTER body SET STORAGE EXTERNAL, REPLICA IDENTITY " +
        (full ? "FULL" : "DEFAULT"));
  }

  std::string contents() {
    if (random_.one_in(8)) return " FOR ALL TABLES";
    return " FOR " + members();
  }

  std::string members() {
    std::vector<std::string> tables(random_.between(1U, 4U));
    std::ranges::generate(tables, [&] { return published_table(); });
    std::string list = "TABLE " + join(tables);
    if (major_ >= 15 && random_.one_in(5)) list += ", TABLES IN SCHEMA " + schema();
    return list;
  }

  std::string published_table() {
    std::string entry = table();
    if (major_ < 15) return entry;
    // Several publications with column lists mostly disagree, and then pgoutput has no answer.
    if (random_.one_in(names_.size() == 1 ? 2 : 8)) {
      entry +=
          " (" +
          some_of({"amount", "label", "body", major_ >= 18 ? "twice" : "label"}, {"part", "id"}) +
          ')';
    }
    if (random_.one_in(3)) return entry;
    const char* filter = random_.pick(random_.one_in(3) ? kOtherFilters : kKeyFilters);
    return entry + " WHERE (" + (major_ >= 18 && random_.one_in(8) ? "next % 2 = 0" : filter) + ')';
  }

  std::string parameters() {
    std::string list = "(publish = '" + some_of({"insert", "update", "delete", "truncate"}) + '\'';
    list +=
        random_.one_in(3) ? ", publish_via_partition_root = off" : ", publish_via_partition_root";
    if (major_ >= 18) {
      list += ", publish_generated_columns = ";
      list += random_.one_in(4) ? "none" : "stored";
    }
    return list + ')';
  }

  std::string alter_publication() {
    const std::string& name = random_.pick(names_);
    // Before 15, pgoutput mixes up a partition's columns when such a publication changes.
    if (major_ < 15 && is_for_all_tables(name)) return change_rows();
    const std::string start = "ALTER PUBLICATION " + name;
    switch (random_.below(6)) {
      case 0: return start + " SET " + parameters();
      case 1: return start + " SET " + members();
      case 2: return start + " DROP TABLE " + table();
      case 3: return start + (random_.one_in(3) ? " ADD" : " DROP") + " TABLES IN SCHEMA other";
      default: return start + " ADD TABLE " + published_table();
    }
  }

  bool is_for_all_tables(const std::string& name) {
    return db_.value("SELECT puballtables FROM pg_publication WHERE pubname = $1", {name}) == "t";
  }

  std::string alter_table() {
    if (random_.one_in(2)) return random_.pick(kAttachments);
    const std::string name = table();
    if (random_.one_in(2)) return "ALTER TABLE root DETACH PARTITION " + name;
    return "ALTER TABLE " + name + " SET SCHEMA " + schema();
  }

  std::string change_rows() {
    const std::string name = table();
    const std::string rows = " WHERE id % 3 = " + number(3);
    const std::string body = "repeat('" + std::string(random_.pick({"a", "b"})) + "', 2100)";
    const std::string update = "UPDATE " + name + " SET ";
    switch (random_.below(16)) {
      case 0: return "TRUNCATE " + name + (random_.one_in(2) ? ", " + table() : "");
      case 1:
      case 2: return "DELETE FROM " + name + rows;
      case 3:
      case 4: return update + "id = id + " + number(20) + rows;
      case 5: return update + "part = " + number(4) + rows;
      case 6:
      case 7: return update + "amount = nullif(" + number(10) + ", 0)" + rows;
      case 8: return update + "label = NULL, body = " + body + rows;
      default: return insert(name, body);
    }
  }

  std::string insert(const std::string& name, const std::string& body) {
    const std::string part = name.starts_with("leaf") ? std::to_string(name.back() - 'a')
                             : name == "middle"       ? "i % 2"
                                                      : "i % 4";
    return "INSERT INTO " + name + " (id, part, amount, label, body) SELECT i + " + number(900) +
           ", " + part + ", nullif(i * 7 % 10, 1), chr(96 + i), CASE WHEN i % 2 = 0 THEN " + body +
           " END FROM generate_series(1, 4) i";
  }

  std::string some_of(std::initializer_list<const char*> choices,
                      std::vector<std::string> chosen = {}) {
    for (const char* choice : choices) {
      if (!random_.one_in(4) && std::ranges::count(chosen, choice) == 0)
        chosen.emplace_back(choice);
    }
    return join(chosen);
  }

  std::string table() { return random_.pick(kTables); }
  std::string schema() { return random_.pick({"public", "other"}); }
  std::string number(size_t limit) { return std::to_string(random_.below(limit)); }

  void run(const std::string& sql) {
    db_.exec(sql);
    script_ += sql + ";\n";
  }

  bool attempt(const std::string& sql) {
    const bool nested = PQtransactionStatus(db_.raw()) == PQTRANS_INTRANS;
    if (nested) db_.exec("SAVEPOINT attempt");
    try {
      run(sql);
      return true;
    } catch (const SqlError&) {
      if (nested) db_.exec("ROLLBACK TO attempt");
      return false;
    }
  }

  Connection& db_;
  Random& random_;
  int major_;
  std::vector<std::string> names_;
  std::string script_;
};

}  // namespace wal2json::test
