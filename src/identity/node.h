/* A node, and the bytes that its ID is the digest of. */
#pragma once

#include "base/digest.h"
#include "base/error.h"
#include "base/scope.h"

struct node {
    struct id id;
    const char *kind;
    const char *rules;     /* the profile whose rules made the config */
    json_t *config;        /* as hashed */
    json_t *parents;       /* each role, and an ID in hex */
    struct bytes preimage; /* always begins {"config": and ends with the members above */
    /* Outside the ID: what the rules took, secrets aside, by pointer into the config; or NULL. */
    json_t *taken;
    struct bytes taken_text; /* in canonical form; set only by identifying a request */
    bool is_redacted; /* a secret has been taken out of `config` since the ID was worked out */
};

/* Works out `preimage` and `id` from `kind`, `rules`, `config` and `parents`. */
void node_seal(struct scope *scope, struct node *node);

/*
 * Works out `preimage` for a node whose config has been redacted, and keeps `id`. Those bytes
 * cannot hash to the ID. So they get the member `redacted`, with the ID and a check that binds it
 * to the rest.
 */
void node_seal_redacted(struct scope *scope, struct node *node);

/* Reads a stored node back from its preimage, which the node borrows. */
bool node_open(struct scope *scope, struct bytes preimage, struct node *node, struct error *err);

/* Refuses a request's or node's `parents` unless each is a role and a whole ID. May be NULL. */
bool node_check_parents(const json_t *parents, struct error *err);

/* False if the node has no parent in that role. */
bool node_parent(const struct node *node, const char *role, struct id *parent);
