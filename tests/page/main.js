// One process, so that all tests share the browsers and one filled registry.
import "./signin.js";
import "./overview.js";
import "./lineage.js";
import "./model.js";
import "./search.js";
import "./results.js";
import "./try.js";
import "./actions.js";
import "./targets.js";
import "./activity.js";
import "./everywhere.js";
import "./privacy.js";
import "./place.js";
import "./live.js";
import "./timeline.js";
import "./deployments.js";
