package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/hubward/hubward/e2e/lab/internal/process"
)

// kubeletUser keeps the stand-in's writes apart from a test's own.
const kubeletUser = "lab-kubelet"

// startControlPlane sets c.Config, and returns once the API server is ready.
func (c *Cluster) startControlPlane(ctx context.Context, flags []string) error {
	var ports [3]*process.Port
	for i := range ports {
		port, err := process.ReservePort()
		if err != nil {
			return err
		}
		context.AfterFunc(c.lab.life, port.Release)
		ports[i] = port
	}
	etcdURL, peerURL, secure := "http://"+ports[0].Address(), "http://"+ports[1].Address(), ports[2]
	c.EtcdURL = etcdURL
	if err := c.writeCredentials("https://" + secure.Address()); err != nil {
		return err
	}
	admin, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return err
	}

	if c.etcd, err = c.startServer(ctx, "etcd", c.etcdHeld.Load, process.HTTPProbe(http.DefaultClient, etcdURL+"/health"),
		"--data-dir="+c.path("etcd"),
		"--listen-client-urls="+etcdURL,
		"--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=default="+peerURL,
		"--unsafe-no-fsync",
	); err != nil {
		return err
	}
	c.apiServer, err = c.startServer(ctx, "kube-apiserver", c.apiServerHeld.Load, process.HTTPProbe(admin, c.Config.Host+"/readyz"), append(flags,
		"--etcd-servers="+etcdURL,
		"--bind-address=127.0.0.1",
		"--secure-port="+secure.Number(),
		"--tls-cert-file="+c.path("tls.crt"),
		"--tls-private-key-file="+c.path("tls.key"),
		// With these two it needs no interface but loopback.
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--authorization-mode=RBAC",
		"--token-auth-file="+c.path("tokens.csv"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+c.path("accounts.key"),
		"--service-account-signing-key-file="+c.path("accounts.key"),
		// No controller gives a namespace its default ServiceAccount.
		"--disable-admission-plugins=ServiceAccount",
		"--allow-privileged",
		"--audit-policy-file="+c.path("audit-policy.yaml"),
		"--audit-log-path="+c.path("audit.log"),
		"--audit-log-maxsize=100",
		"--audit-log-maxbackup=1",
		"--enable-priority-and-fairness=false",
		"--profiling=false",
	)...)
	return err
}

// ServerPIDs returns the process IDs of etcd and the API server.
func (c *Cluster) ServerPIDs() []int { return []int{c.etcd.Status().PID, c.apiServer.Status().PID} }

func (c *Cluster) writeCredentials(host string) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	accountsKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.Config = &rest.Config{Host: host, BearerToken: rand.Text(), TLSClientConfig: rest.TLSClientConfig{CAData: certificate}, QPS: -1}
	return errors.Join(
		os.WriteFile(c.path("tls.crt"), certificate, 0o600),
		os.WriteFile(c.path("tls.key"), key, 0o600),
		os.WriteFile(c.path("accounts.key"), accountsKey, 0o600),
		os.WriteFile(c.path("tokens.csv"), fmt.Appendf(nil, "%s,%s,%[2]s,system:masters\n", c.Config.BearerToken, AdminUser), 0o600),
		os.WriteFile(c.path("audit-policy.yaml"), []byte(auditPolicy), 0o600),
	)
}

// configFor acts with the administrator's rights under another name.
func (c *Cluster) configFor(user string) *rest.Config {
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"system:masters"}}
	return config
}

func (c *Cluster) startServer(ctx context.Context, program string, held func() bool, probe func(context.Context) bool, args ...string) (*process.Process, error) {
	name := c.Name + "." + program
	server := process.Start(c.life, process.Spec{
		LogFile: c.lab.path("logs", name),
		PIDFile: c.lab.path("pids", name),
		Probe:   probe,
		Held:    held,
		Command: func(context.Context) (*exec.Cmd, error) {
			cmd := exec.Command(c.lab.ControlPlaneBinary(program), args...)
			// Memory is cheaper than the time that starting up spends collecting.
			cmd.Env = []string{"GOGC=300"}
			return cmd, nil
		},
	})
	c.outwait(func() { <-server.Done() })
	return server, await(ctx, program, func(context.Context) error { return readiness(server) })
}
