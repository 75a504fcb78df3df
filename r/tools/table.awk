# Turns include/functions.txt into gamnum/table.h. The C preprocessor cannot do this, since a macro
# cannot define another.
BEGIN { print "/* Written from functions.txt when the package was installed. */" }

/^[0-9]/ {
    member = substr($2, length("gamnum_") + 1)
    entries = entries " \\\n    X(" member ")"
    calls = calls "#define " $2 " (gamnum_import()->" member ")\n"
}

END {
    print "#define GAMNUM_TABLE_ENTRIES(X)" entries "\n"
    print "#ifdef GAMNUM_CALLS_THROUGH_TABLE\n" calls "#endif"
}
