/* Every command, under its heading, in the order of `expid --help` and the manual. */
TOPIC("Running the service")
#include "cli/core.def"

#include "cli/deploy.def"

#include "cli/transfer.def"

TOPIC("Without a service")
#include "cli/files.def"

#include "cli/identity.def"

TOPIC("Launching")
#include "cli/launch.def"

TOPIC("The registry")
#include "cli/client.def"

TOPIC("Searching and browsing")
#include "cli/search.def"

#include "cli/page.def"

TOPIC("Other systems' hashes")
#include "cli/compat.def"

TOPIC("Help")
COMMAND(manual)
COMMAND(complete)
