#include "core/jobshop/fjsplib.hpp"

#include <cmath>
#include <locale>
#include <optional>
#include <sstream>
#include <string>

#include "core/error.hpp"

namespace forestep::jobshop {
namespace {

constexpr std::string_view kBlank = " \t\v\f\x1a";

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::optional<double> to_number(std::string_view word) {
  if (word.size() < 16 && std::all_of(word.begin(), word.end(), is_digit)) {
    double whole = 0;
    for (char digit : word) whole = whole * 10 + (digit - '0');
    return whole;
  }
  if (word.size() > 64 || word.find_first_not_of("0123456789+-.eE") != word.npos) return {};
  std::istringstream stream{std::string(word)};
  stream.imbue(std::locale::classic());
  double value = 0;
  if (!(stream >> value) || !stream.eof()) return {};
  return value;
}

// Only printable ASCII goes into a message.
std::string shown(std::string_view word) {
  std::string text(word.substr(0, 24));
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + text + "'";
}

// Walks the words of the lines that are neither empty nor comments.
class Words {
 public:
  explicit Words(std::string_view text) : rest_(text) {}

  bool next_line() {
    while (!rest_.empty()) {
      const auto stop =
          std::find_if(rest_.begin(), rest_.end(), [](char c) { return c == '\n' || c == '\r'; });
      line_ = rest_.substr(0, stop - rest_.begin());
      rest_.remove_prefix(line_.size());
      rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : rest_.empty() ? 0 : 1);
      ++read_;
      line_ = line_.substr(0, line_.find('#'));
      skip_blanks();
      if (!line_done()) {
        number_ = read_;
        return true;
      }
    }
    return false;
  }

  bool line_done() const { return line_.empty(); }
  std::size_t line() const { return number_; }

  std::string_view word() {
    const std::string_view found = line_.substr(0, line_.find_first_of(kBlank));
    line_.remove_prefix(found.size());
    skip_blanks();
    return found;
  }

 private:
  void skip_blanks() {
    line_.remove_prefix(std::min(line_.find_first_not_of(kBlank), line_.size()));
  }

  std::string_view rest_, line_;
  std::size_t read_ = 0, number_ = 0;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : words_(text) {}

  Shop parse() {
    read_header();
    // A job may run over several lines only where the lines outnumber the jobs.
    int lines = 0;
    for (Words ahead = words_; lines <= jobs_ && ahead.next_line();) ++lines;
    wraps_ = lines > jobs_;
    shop_.first_operation = shop_.first_option = {0};
    last_user_.assign(machines_ + 1, -1);
    for (job_ = 1; job_ <= jobs_; ++job_) read_job();
    if (words_.next_line()) refuse("more follows the ", jobs_, " jobs that the header declares.");

    if (last_user_[0] < 0) {
      for (auto& machine : shop_.option_machine) --machine;
    }
    shop_.release.assign(jobs_, 0);
    shop_.due.assign(jobs_, kNever);
    shop_.weight.assign(jobs_, 1);
    shop_.rush.assign(jobs_, 0);
    shop_.family.assign(shop_.first_option.size() - 1, 0);
    shop_.ready.assign(machines_, 0);
    shop_.initial_family.assign(machines_, -1);
    shop_.prepare();
    return std::move(shop_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(Parts... parts) const {
    fail("line ", words_.line(), ": ", parts...);
  }

  double number(const char* what) {
    if (words_.line_done() && !(wraps_ && words_.next_line())) {
      refuse("job ", job_, " stops where ", what,
             " should follow: the file is truncated or is not FJSPLIB.");
    }
    const std::string_view word = words_.word();
    const std::optional<double> value = to_number(word);
    if (!value) refuse(what, " must be a number, not ", shown(word), ".");
    return *value;
  }

  int count(const char* what, int least, int most) {
    const double value = number(what);
    if (value != std::floor(value) || value < least || value > most) {
      refuse(what, " is ", value, "; in FJSPLIB it is a whole number from ", least, " to ", most,
             ".");
    }
    return static_cast<int>(value);
  }

  void read_header() {
    const char* layout = "an FJSPLIB header is `jobs machines [mean machines per operation]`.";
    if (!words_.next_line()) fail("line 1: the file is empty.");
    jobs_ = count("the number of jobs", 1, kMaxOperations);
    if (words_.line_done()) refuse("this is another format: ", layout);
    machines_ = count("the number of machines", 1, kMaxMachines);
    words_.word();  // Published files often get the mean wrong, and nothing needs it.
    if (!words_.line_done()) refuse("this is another format: ", layout);
  }

  void read_job() {
    if (!words_.next_line()) {
      refuse("the file is truncated: it ends after ", job_ - 1, " of ", jobs_, " jobs.");
    }
    const int operations = count("a job's number of operations", 1, kMaxOperations);
    for (int step = 1; step <= operations; ++step) read_operation(step);
    if (!words_.line_done()) {
      refuse("numbers are left after the ", operations, " operations of job ", job_,
             ": the file is damaged or is not FJSPLIB.");
    }
    shop_.first_operation.push_back(static_cast<int>(shop_.first_option.size()) - 1);
  }

  void read_operation(int step) {
    const int operation = static_cast<int>(shop_.first_option.size()) - 1;
    const int options = count("an operation's number of machines", 0, machines_);
    if (options == 0) refuse("operation ", step, " of job ", job_, " has no eligible machine.");
    if (operation == kMaxOperations || shop_.option_machine.size() + options > kMaxOptions) {
      refuse("a shop may have ", kMaxOperations, " operations and ", kMaxOptions,
             " machine options.");
    }
    for (int option = 0; option < options; ++option) {
      const int machine = count("a machine", 0, kMaxOperations);
      if (machine > machines_)
        refuse("unknown machine ", machine, ": the header declares ", machines_, ".");
      if (last_user_[machine] == operation) {
        refuse("operation ", step, " of job ", job_, " lists machine ", machine, " twice.");
      }
      last_user_[machine] = operation;
      if (last_user_[0] >= 0 && last_user_[machines_] >= 0) {
        refuse("unknown machine ", machine, ": both 0 and ", machines_,
               " are used, but the header declares ", machines_, ".");
      }
      const double duration = number("a duration");
      if (duration < 0) refuse("the duration ", duration, " is negative.");
      if (duration > kMaxTime)
        refuse("the duration ", duration, " is over the limit of ", kMaxTime, ".");
      shop_.option_machine.push_back(machine);
      shop_.option_duration.push_back(duration);
    }
    shop_.first_option.push_back(static_cast<int>(shop_.option_machine.size()));
  }

  Words words_;
  Shop shop_;
  std::vector<int> last_user_;
  int jobs_ = 0, machines_ = 0, job_ = 0;
  bool wraps_ = false;
};

}  // namespace

Shop parse_fjsplib(std::string_view text) { return Parser(text).parse(); }

}  // namespace forestep::jobshop
