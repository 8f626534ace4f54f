/* Every command, in the order of `expid --help`. */
#include "cli/core.def"

#include "cli/files.def"

#include "cli/identity.def"

#include "cli/client.def"

#include "cli/launch.def"

#include "cli/compat.def"

#include "cli/search.def"

#include "cli/page.def"

#include "cli/transfer.def"
