((source_file) (#set! probe "trellisProbe$TAG($N)") (#set! source "probes/go.txt")
  (#set! conditional "^//go:build |_(aix|android|darwin|dragonfly|freebsd|illumos|ios|js|linux|netbsd|openbsd|plan9|solaris|wasip1|windows|386|amd64|arm|arm64|loong64|mips\\w*|ppc64\\w*|riscv64|s390x|wasm)\\.go$"))
((package_clause) @once (#set! to "$0; import (trellisFormat \"strconv\"; trellisOS \"os\"; trellisRuntime \"runtime\"; trellisStrings \"strings\"; trellisAtomic \"sync/atomic\")"))
((source_file) @once (#set! to "$0\n$SOURCE"))

((statement_list (_) @statement) (#set! to "$PROBE; $0"))
(empty_statement) @other

[(function_declaration) (method_declaration) (func_literal)] @function
[(package_clause) (import_declaration)] @import

(source_file [(function_declaration) (method_declaration) (type_declaration) (const_declaration) (var_declaration)] @declaration)
[(function_declaration name: (_) @declared) (method_declaration name: (_) @declared) (type_spec name: (_) @declared) (const_spec name: (_) @declared) (var_spec name: (_) @declared)]
((call_expression function: (_) @name) @effect (#not-any-of? @name "errors.New" "regexp.MustCompile" "make"))
; Nothing has to name these for them to run.
(method_declaration) @unnamed
((function_declaration name: (_) @name) @unnamed (#eq? @name "init"))
