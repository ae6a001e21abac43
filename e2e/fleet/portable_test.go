package fleet_test

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"

	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/portable"
)

var _ = Describe("As on kind, the fleet", func() {
	spoke := func(cluster *lab.Cluster) portable.Spoke {
		return portable.Spoke{Client: cluster.Client, Region: cluster.Name, Nodes: []portable.Node{folder{cluster, "node-a"}}}
	}
	portable.Specs(func() portable.Fleet { return portable.Fleet{Hub: hub.Client, Provider: spoke(us), Buyer: spoke(eu)} })
})

// folder is a simulated node.
type folder struct {
	cluster *lab.Cluster
	node    string
}

func (f folder) Read(_ context.Context, path string) (string, error) {
	return nodeFile(f.cluster, f.node, path)(), nil
}

func (f folder) Write(_ context.Context, path, content string) error {
	return os.WriteFile(f.cluster.NodePath(f.node, path), []byte(content), 0o644)
}
