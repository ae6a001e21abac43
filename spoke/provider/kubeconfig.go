package provider

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// restConfig reads a kubeconfig that must be complete in itself. One that runs
// a command or names a file would let whoever writes the Secret act as this
// pod, or have its token sent to a server of their choice.
func restConfig(kubeconfig []byte) (*rest.Config, error) {
	if len(kubeconfig) == 0 {
		return nil, errors.New("it is missing or empty")
	}
	parsed, err := clientcmd.Load(kubeconfig)
	if err != nil {
		// The parser's error may quote the credentials.
		return nil, errors.New("it is not a kubeconfig; check it with: kubectl config view --kubeconfig FILE")
	}
	for name, user := range parsed.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil {
			return nil, fmt.Errorf("the user %q runs a plugin; give it a token or a client certificate", name)
		}
		if user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != "" {
			return nil, fmt.Errorf("the user %q names a file; embed it with: kubectl config view --flatten", name)
		}
	}
	for name, cluster := range parsed.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, fmt.Errorf("the cluster %q names a file; embed it with: kubectl config view --flatten", name)
		}
	}
	config, err := clientcmd.NewDefaultClientConfig(*parsed, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // The API server's own fairness does better.
	return config, nil
}
