# Reads the output of go test -v. Prints each skipped test, and fails, unless the reason that the
# test gave contains "not applicable:". The reason is the last thing that the test logged.

# Parallel tests take turns, and such a line says whose output follows.
/^=== (RUN|CONT|NAME) / { current = $3; next }

/^ +[^ ]+\.go:[0-9]+: / { reason[current] = $0; next }

/^ *--- SKIP: / && index(reason[$3], "not applicable:") == 0 {
    print $0
    print reason[$3]
    failed = 1
}

# The next package may have tests with the same names.
/^ok[ \t]/ { split("", reason) }

END { exit failed }
