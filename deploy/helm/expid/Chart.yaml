apiVersion: v2
name: expid
description: Stable IDs and lineage for experiments, over a PostgreSQL database that you provide
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">= 1.21.0-0"
