package importer_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// runCapped runs a line of bash in a folder, with hubward on its PATH. The caps of
// 1 GiB and a minute are far above what a refusal takes, and end a runaway.
func runCapped(ctx context.Context, dir, line string) outcome {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := cluster.Command(ctx, "bash", "-c", `ulimit -d 1048576; PATH=$0:$PATH; exec `+line, filepath.Dir(theLab.Binary("hubward")))
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	err := cmd.Run()
	Expect(ctx.Err()).NotTo(HaveOccurred(), "%s did not end", line)
	Expect(cmd.ProcessState).NotTo(BeNil(), "%v", err)
	return outcome{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// folderWith returns a folder with the file in.yaml.
func folderWith(text string) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(os.WriteFile(filepath.Join(dir, "in.yaml"), []byte(text), 0o600)).To(Succeed())
	return dir
}

// numbered joins n copies of a text, with a number for each #.
func numbered(text string, n int) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "#", strconv.Itoa(i)))
	}
	return all.String()
}

func widget(spec string) string {
	return "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: " + spec + "}\n"
}

func largeAnchor() string {
	return widget("{a: &a " + strings.Repeat("x", 500_000) + ", b: [" + strings.Repeat("*a, ", 900) + "]}")
}

func deepMap() string { return widget(strings.Repeat("{a: ", 9000) + "1" + strings.Repeat("}", 9000)) }

// refuse matches a run that ended with that code, and an error that says all of this.
func refuse(code int, parts ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Code", code), HaveField("Stdout", BeEmpty())}
	for _, part := range parts {
		matchers = append(matchers, HaveField("Stderr", ContainSubstring(part)))
	}
	return And(matchers...)
}

var _ = DescribeTableSubtree("Under a cap on memory and time,", func(command string, code int) {
	DescribeTable("names the file and the fix for", func(ctx SpecContext, text func() string, fix string) {
		Expect(runCapped(ctx, folderWith(text()), command+" in.yaml")).To(refuse(code, "in.yaml: ", fix))
	},
		Entry("a large anchor with 900 aliases", largeAnchor, "use fewer aliases"),
		Entry("a map that is nested 9,000 deep", deepMap, "flatten it"),
		Entry("ten million list items", func() string { return widget("[" + strings.Repeat("a,", 10_000_000) + "]") }, "split it"),
	)

	It("stops reading input that never ends", func(ctx SpecContext) {
		Expect(runCapped(ctx, folderWith(""), command+" /dev/zero")).To(refuse(code, "/dev/zero: the input is larger than"))
		Expect(runCapped(ctx, folderWith(""), command+" - </dev/zero")).To(refuse(code, "standard input: the input is larger than"))
	})
},
	Entry("hubward import", "hubward import -f", 1),
	Entry("hubward diff", "hubward diff -f", 2),
	Entry("hubward join", "hubward join --hub-context both --context both --values", 1),
)

var _ = DescribeTableSubtree("With pipes,", func(command string, code int, done string) {
	const policy = "{apiVersion: hub.hubward.dev/v1alpha1, kind: TuningPolicy, metadata: {name: piped}, " +
		"spec: {placement: {clusterSelector: {}}, template: {sysctls: {vm.swappiness: '1'}}}}"

	DescribeTable("does not hang on a folder with", func(ctx SpecContext, create func(path string) error) {
		dir := folderWith(policy)
		Expect(create(filepath.Join(dir, "odd.yaml"))).To(Succeed())
		Expect(runCapped(ctx, dir, command+" .")).To(refuse(code, "odd.yaml is not a regular file; move it out of the folder"))
	},
		Entry("a FIFO", func(path string) error { return syscall.Mkfifo(path, 0o600) }),
		Entry("a link to a device", func(path string) error { return os.Symlink("/dev/zero", path) }),
	)

	DescribeTable("reads", func(ctx SpecContext, argument string) {
		Expect(runCapped(ctx, folderWith(policy), command+" "+argument)).
			To(And(HaveField("Code", 0), WithTransform(func(o outcome) string { return o.Stdout + o.Stderr }, ContainSubstring(done))))
	},
		Entry("a pipe that the user names", "<(cat in.yaml)"),
		Entry("a pipe on standard input", "- < <(cat in.yaml)"),
		Entry("a folder of regular files", "."),
	)
},
	Entry("hubward import", "hubward import -f", 1, "name: piped"),
	Entry("hubward diff", "hubward diff -f", 2, "No cluster"),
)

var _ = DescribeTable("Under a cap on memory and time, hubward import names the file and the fix for", func(ctx SpecContext, text func() string, fix string) {
	Expect(runCapped(ctx, folderWith(text()), "hubward import --cluster-selector '{}' -f in.yaml")).To(refuse(1, "in.yaml: ", fix))
},
	Entry("aliases in the Tuned that a ConfigMap holds", func() string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: pool}, data: {tuning: %q}}",
			strings.Replace(largeAnchor(), "example.com/v1, kind: Widget", "tuned.openshift.io/v1, kind: Tuned", 1))
	}, "in the ConfigMap pool: document 1: its aliases expand"),
	Entry("too many objects", func() string {
		return numbered(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s#"}}`, 20_001)
	}, "over 20000 objects; split it"),
	Entry("a text whose every line gets a deep indent", func() string {
		// It has the hub's group, since a plain object would meet the limit of a bundle first.
		return strings.Replace(widget(strings.Repeat("{a: ", 95)+`"`+strings.Repeat(`x\n`, 500_000)+`"`+strings.Repeat("}", 95)), "example.com", "hub.hubward.dev", 1)
	}, "the output would be larger than 64 MiB; split the input"),
	Entry("a Secret that is copied into every namespace", func() string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: " + strings.Repeat("x", 1_000_000) + "}}\n" +
			numbered("---\n{apiVersion: compute.functionmesh.io/v1alpha1, kind: Function, metadata: {name: f, namespace: n#}, "+
				"spec: {golang: {go: f}, input: {topics: [t]}, pulsar: {pulsarConfig: p, authSecret: login}}}\n", 100)
	}, "the output would be larger than 64 MiB; split the input"),
	Entry("an annotation that every function of a mesh gets", func() string {
		return "{apiVersion: compute.functionmesh.io/v1alpha1, kind: FunctionMesh, metadata: {name: m, annotations: {a: " + strings.Repeat("x", 200_000) + "}}, spec: {functions: [" +
			numbered("{name: f#, golang: {go: f}, input: {topics: [t]}, pulsar: {pulsarConfig: p}}, ", 2000) + "]}}"
	}, "the output would be larger than 64 MiB; split the input"),
	Entry("defaults that every function gets", func() string {
		return "{apiVersion: compute.functionmesh.io/v1alpha1, kind: BackendConfig, metadata: {name: global-backend-config}, spec: {env: {" + numbered("V#: x, ", 50_000) + "}}}\n" +
			numbered("---\n{apiVersion: compute.functionmesh.io/v1alpha1, kind: Function, metadata: {name: f#}, spec: {golang: {go: f}, input: {topics: [t]}, pulsar: {pulsarConfig: p}}}\n", 2000)
	}, "trim it, or import fewer functions at a time"),
)
