package lab_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
)

// The lab is tested apart from the product: this binary plays Hubward's.
func TestMain(m *testing.M) {
	if strings.HasPrefix(filepath.Base(os.Args[0]), "hubward-") {
		impersonate()
		return
	}
	m.Run()
}

// impersonate prints its arguments, and serves on the addresses among them.
func impersonate() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	flags := map[string]string{}
	for _, arg := range os.Args[1:] {
		name, value, _ := strings.Cut(arg, "=")
		flags[name] = value
	}
	fmt.Println("started with", os.Args[1:], "WRAPPED="+os.Getenv("WRAPPED"))

	http.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "pets{kind=\"cat\"} 2\npets{kind=\"dog\"} 3\n")
	})
	http.HandleFunc("/name", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, flags["--pod-name"]) })
	http.Handle("/tls/", http.StripPrefix("/tls/", http.FileServer(http.Dir(flags["--tls-dir"]))))
	for name, address := range flags {
		if strings.HasSuffix(name, "-bind-address") {
			go func() { panic(http.ListenAndServe(address, nil)) }()
		}
	}
	<-ctx.Done()
	fmt.Println("terminated")
}

func TestLab(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Lab")
}

var (
	theLab  *lab.Lab
	cluster *lab.Cluster
)

var _ = BeforeSuite(func(ctx SpecContext) {
	self, err := os.Executable()
	Expect(err).NotTo(HaveOccurred())
	bin := GinkgoT().TempDir()
	for _, name := range []string{"hubward-hub", "hubward-node"} {
		Expect(os.Symlink(self, filepath.Join(bin, name))).To(Succeed())
	}

	theLab, err = lab.New(ctx, lab.Options{Bin: bin})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(theLab.Close)
	cluster, err = theLab.StartCluster(ctx, "one")
	Expect(err).NotTo(HaveOccurred())
})
