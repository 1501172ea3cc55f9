#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/tables/values.hpp"

namespace forestep::tables {

enum class Form { skip, text, number, stamp };

struct Findings {
  bool misfit = false;  // Some cell is not of the column's form, so its output is worthless.
  bool blanks = false;
  std::string text;  // For text: each cell, and a line feed after it.
};

// How to read one column, and where to put it. A blank is NaN, or the least stamp.
struct Column {
  Form form = Form::skip;
  StampPattern pattern;
  double* numbers = nullptr;
  std::int64_t* stamps = nullptr;
  std::int16_t* offsets = nullptr;
  Findings found;
};

// Reads delimited text straight into arrays, on several threads. Every line is one row.
class Scanner {
 public:
  Scanner(std::string_view text, char separator, char mark);
  Scanner(const Scanner&) = delete;

  std::size_t rows() const { return rows_; }

  // False if a line is no row: it has filled cells past the last column, or loose quotes.
  // Each output has room for `rows()`. `poll` runs now and then on this thread, and may throw.
  bool scan(std::span<Column> columns, const std::function<void()>& poll) const;

 private:
  struct Chunk {
    std::string_view lines;  // The last of them ends with a line feed too.
    std::size_t first_row = 0;
  };

  std::vector<Chunk> chunks_;
  std::string last_line_;
  std::size_t rows_ = 0, threads_ = 1;
  char separator_, mark_;
};

}  // namespace forestep::tables
