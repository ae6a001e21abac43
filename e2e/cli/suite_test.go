// Package cli_test runs the hubward command as a user would, against a hub and
// one spoke.
package cli_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gcustom"
	"github.com/onsi/gomega/types"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func TestCLI(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(300 * time.Millisecond)
	RunSpecs(t, "CLI")
}

var (
	theLab *lab.Lab
	// edge has joined hub with the label region=eu. Each has a context of its name.
	hub, edge *lab.Cluster
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "hub", "edge")
	hub, edge = clusters[0], clusters[1]
	Expect(edge.AddNodes(ctx, lab.Node{Name: "node-a", Runtime: lab.Containerd})).To(Succeed())
	Expect(hub.InstallHub(ctx, lab.Values{"replicas": 1})).To(Succeed())
	Expect(hubward(ctx, "join --hub-context hub --context edge --label region=eu --bundles-cluster-role cluster-admin --bundles-namespaces *")).To(exit(0, "edge is connected to "+hub.GatewayAddress()))
})

// command prepares a program whose current context is the hub.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := hub.Command(ctx, program, args...)
	cmd.Dir = theLab.Dir
	cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "NO_COLOR=") })
	cmd.Env = append(cmd.Env, "KUBECONFIG="+hub.Kubeconfig+":"+edge.Kubeconfig, "TERM=xterm")
	return cmd
}

// result is how a program ended.
type result struct {
	Code     int
	Out, Err string
}

func run(cmd *exec.Cmd) result {
	GinkgoHelper()
	var out, errs strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errs
	err := cmd.Run()
	Expect(cmd.ProcessState).NotTo(BeNil(), "%v", err)
	GinkgoWriter.Printf("$ %s\n%s%s", strings.Join(cmd.Args[1:], " "), &errs, &out)
	return result{cmd.ProcessState.ExitCode(), out.String(), errs.String()}
}

// hubward runs the words of a line, and then more arguments as they are.
func hubward(ctx context.Context, line string, more ...string) result {
	GinkgoHelper()
	return run(command(ctx, theLab.Binary("hubward"), append(strings.Fields(line), more...)...))
}

// polling is hubward for Eventually.
func polling(line string) func(context.Context) result {
	return func(ctx context.Context) result { return hubward(ctx, line) }
}

// exit matches a result with this code that has printed each pattern.
func exit(code int, patterns ...string) types.GomegaMatcher {
	return gcustom.MakeMatcher(func(r result) (bool, error) {
		for _, pattern := range patterns {
			if found, err := MatchRegexp(pattern).Match(r.Err + r.Out); !found {
				return false, err
			}
		}
		return r.Code == code, nil
	}).WithTemplate("Expected exit code {{.Data}}, and got {{.Actual.Code}}:\n{{.Actual.Err}}{{.Actual.Out}}", []string{strconv.Itoa(code), strings.Join(patterns, " AND ")})
}

func decode[T any](r result) (value T) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(r.Out), &value)).To(Succeed(), r.Err+r.Out)
	return value
}

// given applies a manifest to the hub for the length of a spec.
func given(ctx context.Context, manifest string) {
	GinkgoHelper()
	Expect(hub.Apply(ctx, manifest)).To(Succeed())
	DeferCleanup(func(ctx SpecContext) {
		remove := command(ctx, theLab.ControlPlaneBinary("kubectl"), "delete", "--ignore-not-found", "--wait=false", "-f", "-")
		remove.Stdin = lab.AsYAML(manifest)
		Expect(run(remove)).To(exit(0))
	})
}

// tuning returns a TuningPolicy with this placement, and further fields of its spec.
func tuning(name, placement string, more ...string) string {
	return "apiVersion: hub.hubward.dev/v1alpha1\nkind: TuningPolicy\nmetadata: {name: " + name + "}\nspec:\n  placement: " + placement +
		"\n  template: {sysctls: {fs.inotify.max_user_watches: '524288'}}\n  " + strings.Join(more, "\n  ")
}

const onEdge = "{clusterNames: [edge]}"
