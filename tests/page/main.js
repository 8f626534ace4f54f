// One process, so that all tests share one browser and one filled registry.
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
