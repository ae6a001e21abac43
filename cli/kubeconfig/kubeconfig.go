// Package kubeconfig is `hubward kubeconfig`, which prints contexts that reach clusters through the hub.
package kubeconfig

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/access"
	"github.com/hubward/hubward/internal/names"
)

// NewCommand returns `hubward kubeconfig`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig CLUSTER...",
		Short: "Print contexts that reach clusters through the hub",
		Long: `Print a kubeconfig with a context for each cluster. It leads to the hub's API server, and holds your credentials for the hub, and none for a cluster.

Both charts need access.enabled. On a cluster you are hubward:<your name>, and its own RBAC says what you may do.`,
		Example: `  hubward kubeconfig edge-1 edge-2 > fleet.kubeconfig
  hubward kubeconfig --clusters region=eu > fleet.kubeconfig
  kubectl --kubeconfig fleet.kubeconfig --context edge-2 get pods --all-namespaces`,
		ValidArgsFunction: command.CompleteSpokes(kube),
	}
	flags := remote.AddFlags(cmd, kube)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, name := range args {
			if err := cmd.Flags().Set("cluster", name); err != nil {
				return err
			}
		}
		if !flags.Given() {
			return errors.New("name some clusters, or select them with --clusters; '{}' selects all")
		}
		clusters, _, err := flags.Connect(cmd)
		if err != nil {
			return err
		}
		config, err := build(clusters.Hub, clusters.Names)
		if err != nil {
			return err
		}
		if len(args) > 0 {
			config.CurrentContext = args[0]
		}
		data, err := clientcmd.Write(*config)
		if err != nil {
			return err
		}
		// A cluster that is offline now still gets its context.
		_, failures := remote.Ask(cmd.Context(), clusters, func(context.Context, string, *rest.Config) (none struct{}, _ error) { return none, nil })
		failures.Print(cmd.ErrOrStderr(), "Warning: no answer from")
		_, err = cmd.OutOrStdout().Write(data)
		return err
	}
	return cmd
}

// build names its clusters and its user after the hub, so that the files of two hubs can be merged.
// Credentials that lie in files stay there, so that they can be renewed.
func build(hub *rest.Config, clusters []string) (*clientcmdapi.Config, error) {
	config, prefix := clientcmdapi.NewConfig(), "hubward-"+names.DigestOf(hub.Host).Short()
	config.CurrentContext, config.AuthInfos[prefix] = clusters[0], userOf(hub)
	server, err := clusterOf(hub)
	if err != nil {
		return nil, err
	}
	for _, name := range clusters {
		cluster := server.DeepCopy()
		cluster.Server = access.Server(server.Server, name)
		config.Clusters[prefix+"-"+name] = cluster
		config.Contexts[name] = &clientcmdapi.Context{Cluster: prefix + "-" + name, AuthInfo: prefix}
	}
	return config, nil
}

func clusterOf(hub *rest.Config) (*clientcmdapi.Cluster, error) {
	server, _, err := rest.DefaultServerUrlFor(hub)
	if err != nil {
		return nil, err
	}
	cluster := &clientcmdapi.Cluster{Server: server.String(), TLSServerName: hub.ServerName, InsecureSkipTLSVerify: hub.Insecure, DisableCompression: hub.DisableCompression}
	cluster.CertificateAuthority, cluster.CertificateAuthorityData = fileOrData(hub.CAFile, hub.CAData)
	if hub.ExecProvider != nil && hub.ExecProvider.Config != nil {
		cluster.Extensions = map[string]runtime.Object{"client.authentication.k8s.io/exec": hub.ExecProvider.Config}
	}
	if hub.Proxy != nil {
		proxy, err := hub.Proxy(&http.Request{URL: server})
		if err != nil {
			return nil, err
		}
		cluster.ProxyURL = proxy.String()
	}
	return cluster, nil
}

func userOf(hub *rest.Config) *clientcmdapi.AuthInfo {
	user := &clientcmdapi.AuthInfo{
		Username: hub.Username, Password: hub.Password, AuthProvider: hub.AuthProvider, Exec: hub.ExecProvider,
		Impersonate: hub.Impersonate.UserName, ImpersonateUID: hub.Impersonate.UID, ImpersonateGroups: hub.Impersonate.Groups, ImpersonateUserExtra: hub.Impersonate.Extra,
	}
	user.ClientCertificate, user.ClientCertificateData = fileOrData(hub.CertFile, hub.CertData)
	user.ClientKey, user.ClientKeyData = fileOrData(hub.KeyFile, hub.KeyData)
	user.TokenFile, user.Token = fileOrData(hub.BearerTokenFile, hub.BearerToken)
	return user
}

// fileOrData keeps one of the two, as a kubeconfig must. A path becomes absolute, because the
// result may be saved anywhere.
func fileOrData[T string | []byte](file string, data T) (_ string, none T) {
	if file == "" {
		return "", data
	}
	absolute, _ := filepath.Abs(file) // It fails only with no working directory, and then the file was not read.
	return absolute, none
}
