// Package charts puts the Helm charts into the CLI, so that it can install and
// check a cluster with no checkout and no registry, and into the spoke's image,
// from which a cluster takes the chart when the hub upgrades it.
package charts

import "embed"

// FS has the folders hub and spoke. Without all:, it would lack the templates
// whose names begin with an underscore.
//
//go:embed all:hub all:spoke
var FS embed.FS
