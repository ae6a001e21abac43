// Package spec holds the words that the lab's Ginkgo suites share. Like Ginkgo, it
// is imported with a dot, and what goes wrong in it fails the spec.
package spec

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
)

// StartLab returns a lab and its clusters, which last as long as the caller's
// container or suite. Its logs are kept if HUBWARD_LAB_DIR names a folder.
func StartLab(ctx context.Context, names ...string) (*lab.Lab, []*lab.Cluster) {
	GinkgoHelper()
	dir := os.Getenv("HUBWARD_LAB_DIR")
	if suite, _ := GinkgoConfiguration(); dir != "" && suite.ParallelTotal > 1 {
		dir = filepath.Join(dir, strconv.Itoa(suite.ParallelProcess))
	}
	started, err := lab.New(ctx, lab.Options{Dir: dir})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(started.Close)
	clusters, err := started.StartClusters(ctx, names...)
	Expect(err).NotTo(HaveOccurred())
	return started, clusters
}

// EnvOrSkip returns the value of a variable that names data from outside the
// repository. It skips the spec if the variable is not set.
func EnvOrSkip(name string) string {
	GinkgoHelper()
	value := os.Getenv(name)
	if value == "" {
		Skip(name + " is not set")
	}
	return value
}
