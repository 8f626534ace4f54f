/* Usage: compat_chain REQUEST COUNT. Prints one CLgen chain's CPU seconds, and the model ID. */
#include "compat/fingerprint.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
    const long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    const clock_t start = clock();
    for (long i = 1; i <= count; i++) {
        SCOPE(scope);
        json_t *reply;
        struct error err;
        if (!fingerprint_compute(&scope, "clgen", bytes_of(argv[1]), &reply, &err)) {
            fprintf(stderr, "%s\n", err.message);
            return 1;
        }
        if (i == count)
            printf("%g %s\n", (double)(clock() - start) / CLOCKS_PER_SEC / (double)count,
                   json_string_value(json_object_get(reply, "model_id")));
    }
    return count < 1;
}
