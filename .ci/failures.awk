# Reads the output of go test -v, and prints what concerns the tests and packages that have failed.
/^=== (RUN|CONT|NAME) / { test = $3; next }
/^ *(=== PAUSE|--- PASS|--- SKIP|time=)/ { next }
/^ *--- FAIL: / { printf "%s\n%s", $0, output[$3]; next }
/^(ok|\?) / { delete output; other = ""; if ($1 == "ok") print; next }
/^FAIL\t/ { printf "%s%s\n", other, $0; delete output; other = ""; next }
/^    / { output[test] = output[test] $0 "\n"; next }
{ other = other $0 "\n" } # a panic, a data race, or an error of the compiler
END { printf "%s", other }
