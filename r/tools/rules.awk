# Turns a list of the sources, by their paths under src, into make's variables and rules.
/\.h$/ { headers = headers " " $0 }
/\.cuh$/ { kernel_headers = kernel_headers " " $0 }
/\.c$/ { sources[++source_count] = $0 }
/\.cu$/ && with_kernels { kernels[++kernel_count] = $0 }

END {
    print "HEADERS = $(MAKEVARS) lapacke.h" headers
    for (i = 1; i <= kernel_count; i++) {
        module = kernels[i]
        gsub(/^.*\/|\.cu$/, "", module)
        fatbin = "objects/" module ".fatbin"
        modules = modules " MODULE(" module ", \"" fatbin "\")"
        fatbins = fatbins " " fatbin
        rules = rules rule(fatbin, kernels[i], kernel_headers, "$(NVCC) -Iobjects/core")
    }
    for (i = 1; i <= source_count; i++) {
        name = sources[i]
        in_core = sub(/^objects\/core\//, "", name)
        gsub(/\//, "-", name)
        object = "objects/" substr(name, 1, length(name) - 1) "o"
        objects[in_core] = objects[in_core] " " object
        if (name == "gpu-runtime-modules.c")
            rules = rules rule(object, sources[i], fatbins,
                               "$(COMPILE_CORE) '-DGN_MODULES=" modules "' -c")
        else if (in_core)
            rules = rules rule(object, sources[i], "", "$(COMPILE_CORE) -c")
        else
            rules = rules rule(object, sources[i], " $(GLUE_HEADERS)", "$(COMPILE_GLUE) -c")
    }
    print "CORE_OBJECTS =" objects[1] "\n\nall: $(SHLIB)\n"
    if (host == "Windows") {
        # R's link recipe repeats OBJECTS six times, and a command there has at most 32767 bytes.
        print objects[1] >"objects/core.list"
        print "OBJECTS =" objects[0] "\nCORE_LIST = @objects/core.list"
        print "$(SHLIB): $(CORE_OBJECTS)"
    } else {
        print "OBJECTS =" objects[0] " $(CORE_OBJECTS)"
    }
    print rules
}

function rule(target, source, more_inputs, command) {
    return "\n" target ": " source " $(HEADERS)" more_inputs "\n\t" command " " source " -o $@\n"
}
