package install_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const module = "github.com/hubward/hubward"

var _ = Describe("go install", func() {
	It("gives a CLI that joins a spoke, and delivers a policy", func(ctx SpecContext) {
		repository, tag := publish(ctx)
		DeferCleanup(forget, tag)
		bin := GinkgoT().TempDir()
		run(ctx, []string{
			"GOBIN=" + bin, "GOPRIVATE=" + module, "GONOPROXY=" + module, "GONOSUMDB=" + module, "GIT_ALLOW_PROTOCOL=file",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		}, "go", "install", module+"/cmd/hubward@"+tag)

		cli := filepath.Join(bin, "hubward")
		Expect(hubward(ctx, cli, "version")).To(HavePrefix("hubward " + tag + " "))
		Expect(hubward(ctx, cli, "join --hub-context hub --context edge")).To(HavePrefix("edge is connected"))
		deliver(ctx, cli, edge)
	})
})

// publish tags the working tree, committed or not, in a repository of its own.
// The tag depends on the content alone, so a second run finds a warm cache.
func publish(ctx context.Context) (repository, tag string) {
	GinkgoHelper()
	repository = GinkgoT().TempDir()
	run(ctx, nil, "git", "init", "--quiet", "--bare", repository)
	git := func(args ...string) string {
		return run(ctx, []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=" + source}, "git",
			append([]string{"-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	git("add", "--all", "--", ".", ":!e2e", ":!docs")
	tree := git("write-tree")
	tag = "v0.0.1-test.t" + tree[:12]
	commit := git("commit-tree", "--no-gpg-sign", "-m", "Test", tree)
	git("update-ref", "HEAD", commit)
	git("update-ref", "refs/tags/"+tag, commit)
	return repository, tag
}

// forget takes the made-up version out of the module cache. That is shared, since
// under another path every dependency would be compiled again.
func forget(ctx SpecContext, tag string) {
	cache := run(ctx, nil, "go", "env", "GOMODCACHE")
	unpacked := filepath.Join(cache, module+"@"+tag)
	if _, err := os.Stat(unpacked); err == nil {
		run(ctx, nil, "chmod", "-R", "u+w", unpacked)
	}
	clone := filepath.Join(cache, "cache", "vcs", fmt.Sprintf("%x", sha256.Sum256([]byte("git3:https://"+module))))
	for _, path := range []string{unpacked, filepath.Join(cache, "cache", "download", module, "@v"), clone, clone + ".info", clone + ".lock"} {
		Expect(os.RemoveAll(path)).To(Succeed())
	}
}
