#include "identity/resume.h"

static const char *const names[] = {
    [RESUME_EXACT] = "exact",
    [RESUME_RANDOM] = "random",
    [RESUME_LOSSY] = "lossy",
};

const char *resume_kind_name(enum resume_kind kind)
{
    return names[kind];
}

enum resume_kind resume_kind_named(struct bytes name)
{
    for (enum resume_kind kind = RESUME_EXACT; kind <= RESUME_LOSSY; kind++)
        if (bytes_are(name, names[kind]))
            return kind;
    return RESUME_UNKNOWN;
}
