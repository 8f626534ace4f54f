#include "cli/project/project.h"

#include "base/asset.h"
#include "cli/project/paths.h"
#include "cli/project/source.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

static const char *work_tree_of(struct scope *scope, const char *directory)
{
    for (const char *up = directory; up; up = path_parent(scope, up))
        if (access(path_join(scope, up, ".git"), F_OK) == 0)
            return up;
    return NULL;
}

/* A home directory holds everything, so starting there says nothing about the project. */
static bool is_project_directory(struct scope *scope, const char *directory)
{
    const char *home = getenv("HOME");
    return directory[1] && !(home && strcmp(path_resolve(scope, "/", home), directory) == 0);
}

/* The git work tree. Failing that, the working directory if it holds the code, or the code's. */
static const char *find_root(struct scope *scope, const char *cwd, const json_t *code)
{
    const char *own_tree = work_tree_of(scope, cwd);
    const char *own = own_tree ? own_tree : cwd;
    const char *other = NULL;
    for (size_t i = 0; i < json_array_size(code); i++) {
        const char *path = path_resolve(scope, cwd, json_string_value(json_array_get(code, i)));
        if (access(path, F_OK) != 0)
            continue;
        const char *directory = path_is_directory(path) ? path : path_parent(scope, path);
        const char *tree = work_tree_of(scope, directory);
        const bool is_in_own = path_is_within(path, own) && is_project_directory(scope, own);
        if (is_in_own && (own_tree || !tree))
            return own;
        const char *root = tree ? tree : directory;
        if (!other || strcmp(root, other) < 0)
            other = root;
    }
    return other ? other : own;
}

bool project_open(struct scope *scope, const json_t *code, const char *output_dir,
                  struct project *project, struct error *err)
{
    const char *cwd = scope_adopt(scope, getcwd(NULL, 0), free);
    if (!cwd)
        return error_errno(err, ERROR_INPUT, "cannot find the working directory");
    const struct bytes lists = asset_next(SOURCE_READER "uncounted.json", NULL)->content;
    *project = (struct project){
        .root = find_root(scope, cwd, code),
        .cwd = cwd,
        .output_dir = path_resolve(scope, cwd, output_dir),
        .uncounted = scope_json(scope, json_loadb(lists.data, lists.size, 0, NULL)),
    };
    return true;
}

bool project_lists(const struct project *project, const char *list, const char *name)
{
    size_t index;
    const json_t *pattern;
    json_array_foreach (json_object_get(project->uncounted, list), index, pattern)
        if (fnmatch(json_string_value(pattern), name, 0) == 0)
            return true;
    return false;
}

bool project_never_counts(const struct project *project, const char *path)
{
    SCOPE(scope);
    char *rest = scope_text(&scope, bytes_of(project_name_of(&scope, project, path)));
    for (const char *part; (part = strsep(&rest, "/"));)
        if (project_lists(project, "files", part))
            return true;
    return false;
}

bool project_is_software(const struct project *project, const char *path)
{
    static const char *const places[] = {
        "/run?(/!(media/*))",
        "/@(proc|sys|etc|bin|sbin|lib?(32|64|x32)|nix|gnu|snap|.singularity.d)?(/*)",
        "/dev/!(shm/*)",
        "/usr/!(src/*)",
        "/var/@(cache|db|lib|lock|log|run|spool)?(/*)",
        "/opt/@(amazon|conda|cuda*|hpcx|intel|nvidia|rocm*)?(/*)",
        "*/lib?(64)/@(python[23]*|R|perl5|node_modules)?(/*)",
        "*/@(site|dist)-packages?(/*)",
        /* Settings and credentials. */
        "*/.@(aws|azure|docker|kube|ssh|netrc|gitconfig|curlrc|wgetrc|inputrc|terminfo)?(/*)",
        "*/.@(bashrc|bash_profile|profile|condarc|conda|pyenv|rustup|cargo|lmod.d)?(/*)",
        "*/.local/@(bin|lib|state|share/@(uv|wandb|pipx|fonts))?(/*)",
        "*/.@(config|cache)/@(expid|git|gcloud|pip|uv|wandb|matplotlib|fontconfig)?(/*)",
        "*/huggingface/@(token|stored_tokens|*version.txt|*CACHEDIR.TAG)",
        "*/huggingface/@(*.lock|*/.locks?(/*)|xet/*)",
        /* Caches of compiled kernels, which differ from node to node. */
        "*/@(.triton|.nv|.cupy|.ccache|torchinductor_*|torch_extensions|krb5cc_*)?(/*)",
        "*/.cache/@(torch/kernels|ccache|miopen|flashinfer|vllm|jax)?(/*)",
        "/dev/shm/@(torch_*|nccl-*|sem.*|psm_*|__KMP_*)",
    };
    for (size_t i = 0; !path_is_within(path, project->root) && i < ARRAY_LEN(places); i++)
        if (name_matches(path, places[i]))
            return true;
    return false;
}

bool project_is_shared_place(const char *directory)
{
    const char *home = getenv("HOME");
    return (home && path_is_within(home, directory)) ||
           name_matches(directory, "@(/?(tmp|usr|var|var/tmp|dev|dev/shm)|*/.cache)");
}

const char *project_name_of(struct scope *scope, const struct project *project, const char *path)
{
    if (!path_is_within(path, project->root))
        return path;
    const char *name = path + strlen(project->root);
    name += *name == '/';
    /* A file's name must not pass for another kind of input, such as code:PATH. */
    if (name[strcspn(name, ":/")] == ':')
        return scope_format(scope, "./%s", name);
    return *name ? name : ".";
}

const char *project_path_of(struct scope *scope, const struct project *project, const char *name)
{
    return path_absolute(scope, project->root, name);
}
