#include "core/tables/scanner.hpp"

#include <algorithm>
#include <limits>
#include <thread>
#include <utility>

#include "core/tasks.hpp"

namespace forestep::tables {
namespace {

constexpr std::size_t kChunkBytes = 1 << 20, kMostThreads = 8;

FORESTEP_KERNEL std::size_t count_lines(const char* text, std::size_t size) {
  std::size_t lines = 0;
  // Counting in bytes keeps the vectors narrow, and 224 of them cannot overflow one.
  for (std::size_t start = 0; start < size; start += 224) {
    unsigned char some = 0;
    for (std::size_t k = start; k < std::min(size, start + 224); ++k) some += text[k] == '\n';
    lines += some;
  }
  return lines;
}

bool is_blank(std::string_view cell) {
  return cell.empty() || cell == "null" || cell == "NaN" || cell == "nan";
}

// Reads the lines of one chunk. Each method for a cell leaves `at_` on the letter after it.
class LineReader {
 public:
  LineReader(std::string_view lines, char separator, char mark)
      : at_(lines.data()), end_(at_ + lines.size()), separator_(separator), mark_(mark) {}

  bool read(std::span<const Column> columns, std::span<Findings> found, std::size_t row) {
    for (; at_ != end_; ++at_, ++row) {
      for (std::size_t k = 0; k < columns.size(); ++k) {
        if (!plain_value(columns[k], row) && !any_cell(columns[k], found[k], row)) return false;
        // At the line's end it stays, so that the columns left over are blank.
        at_ += *at_ == separator_;
      }
      for (; *at_ != '\n'; ++at_) {
        if (*at_ != separator_ && *at_ != ' ' && *at_ != '\r') return false;
      }
    }
    return true;
  }

 private:
  FORESTEP_INLINE bool ends_cell(const char* at) const { return *at == separator_ || *at == '\n'; }

  FORESTEP_INLINE const char* parse(const Column& column, const char* at, std::size_t row) const {
    if (column.form == Form::number) return parse_number(at, mark_, column.numbers[row]);
    if (column.form != Form::stamp) return nullptr;
    int minutes = 0;
    at = column.pattern.parse(at, column.stamps[row], minutes);
    if (column.offsets) column.offsets[row] = static_cast<std::int16_t>(minutes);
    return at;
  }

  // The usual cell: a value with nothing around it.
  FORESTEP_INLINE bool plain_value(const Column& column, std::size_t row) {
    const char* after = parse(column, at_, row);
    if (!after || !ends_cell(after += *after == '\r')) return false;
    at_ = after;
    return true;
  }

  void skip_padding() {
    while (*at_ == ' ' || *at_ == '\r') ++at_;
  }

  // The text of a cell without padding and quotes. Quotes inside it are still doubled.
  bool delimit(std::string_view& cell, bool& quoted) {
    skip_padding();
    quoted = *at_ == '"';
    const char* const first = at_ += quoted;
    if (!quoted) {
      while (!ends_cell(at_)) ++at_;
      cell = {first, at_};
    } else {
      for (; *at_ != '"' || at_[1] == '"'; at_ += 1 + (*at_ == '"')) {
        if (*at_ == '\n') return false;
      }
      cell = {first, at_++};
      skip_padding();
    }
    cell = cell.substr(0, cell.find_last_not_of(" \r") + 1);
    return ends_cell(at_);
  }

  bool any_cell(const Column& column, Findings& found, std::size_t row) {
    std::string_view cell;
    bool quoted = false;
    // A lone carriage return ends a line in some files.
    if (!delimit(cell, quoted) || cell.find('\r') != cell.npos) return false;
    if (column.form == Form::text) {
      found.blanks |= cell.empty();
      for (std::size_t quote; quoted && (quote = cell.find('"')) != cell.npos;) {
        found.text += cell.substr(0, quote + 1);
        cell.remove_prefix(quote + 2);
      }
      (found.text += cell) += '\n';
    } else if (column.form != Form::skip && is_blank(cell)) {
      found.blanks = true;
      if (column.numbers) column.numbers[row] = std::numeric_limits<double>::quiet_NaN();
      if (column.stamps) column.stamps[row] = std::numeric_limits<std::int64_t>::min();
    } else if (column.form != Form::skip) {
      found.misfit |= parse(column, cell.data(), row) != cell.data() + cell.size();
    }
    return true;
  }

  const char* at_;
  const char* const end_;
  const char separator_, mark_;
};

}  // namespace

Scanner::Scanner(std::string_view text, char separator, char mark)
    : separator_(separator), mark_(mark) {
  if (std::string_view("\n\r \"").find(separator) != text.npos || separator == mark) {
    fail("This character cannot separate cells.");
  }
  if (mark != '.' && mark != ',') fail("The decimal mark must be a point or a comma.");
  const std::size_t ended = text.rfind('\n') + 1;
  for (std::size_t start = 0; start < ended;) {
    const std::size_t stop = text.find('\n', std::min(start + kChunkBytes, ended - 1)) + 1;
    chunks_.push_back({text.substr(start, stop - start)});
    start = stop;
  }
  threads_ = chunks_.size() > 1 ? kMostThreads : 1;
  if (ended < text.size()) chunks_.push_back({(last_line_ = text.substr(ended)) += '\n'});
  all_tasks(chunks_.size(), threads_, [&](std::size_t k) {
    chunks_[k].first_row = count_lines(chunks_[k].lines.data(), chunks_[k].lines.size());
    return true;
  });
  for (Chunk& chunk : chunks_) rows_ += std::exchange(chunk.first_row, rows_);
}

bool Scanner::scan(std::span<Column> columns, const std::function<void()>& poll) const {
  const auto caller = std::this_thread::get_id();
  std::vector<std::vector<Findings>> found(chunks_.size());
  const bool sound = all_tasks(chunks_.size(), threads_, [&](std::size_t k) {
    if (k > 1 && std::this_thread::get_id() == caller) poll();
    found[k].resize(columns.size());
    return LineReader(chunks_[k].lines, separator_, mark_)
        .read(columns, found[k], chunks_[k].first_row);
  });
  for (std::size_t k = 0; sound && k < columns.size(); ++k) {
    Findings& all = columns[k].found;
    std::size_t size = 0;
    for (const auto& chunk : found) size += chunk[k].text.size();
    all.text.reserve(size);
    for (auto& chunk : found) {
      all.misfit |= chunk[k].misfit;
      all.blanks |= chunk[k].blanks;
      all.text += std::exchange(chunk[k].text, {});
    }
  }
  return sound;
}

}  // namespace forestep::tables
