// Package shellpod gives a lab cluster one pod whose logs, exec and port-forward work. The API server is
// real, and so is the library with which kubelets serve those streams. The rest of the kubelet is
// simulated: commands run on this machine, and ports are those of loopback.
package shellpod

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Name is that of the pod, which is in the namespace default, and of its container and its node.
const Name = "shell"

const streamTimeout = time.Minute

// Pod is the pod's kubelet.
type Pod struct {
	// Lines is the pod's log, for whoever follows it. Without following, the log is endless.
	Lines chan string

	// Readers counts the requests for the log that are open.
	Readers atomic.Int32

	server *httptest.Server
}

// Start creates the pod and its node.
func Start(ctx context.Context, api client.Client) (*Pod, error) {
	p, mux := &Pod{Lines: make(chan string)}, http.NewServeMux()
	mux.HandleFunc("/containerLogs/", p.serveLog)
	mux.HandleFunc("/exec/", func(w http.ResponseWriter, r *http.Request) {
		options, err := remotecommand.NewOptions(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		remotecommand.ServeExec(w, r, machine{}, Name, "", Name, r.URL.Query()["command"], options, streamTimeout, streamTimeout, remotecommand.SupportedStreamingProtocols)
	})
	mux.HandleFunc("/portForward/", func(w http.ResponseWriter, r *http.Request) {
		portforward.ServePortForward(w, r, machine{}, Name, "", &portforward.V4Options{}, streamTimeout, streamTimeout, portforward.SupportedProtocols)
	})
	p.server = httptest.NewTLSServer(mux)
	address := p.server.Listener.Addr().(*net.TCPAddr)

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: Name}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: Name},
		Spec:       corev1.PodSpec{NodeName: Name, Containers: []corev1.Container{{Name: Name, Image: Name}}},
	}
	if err := errors.Join(api.Create(ctx, node), api.Create(ctx, pod)); err != nil {
		return p, err
	}
	pod.Status.Phase = corev1.PodRunning
	return p, api.Status().Update(ctx, pod)
}

// Close stops the kubelet.
func (p *Pod) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

func (p *Pod) serveLog(w http.ResponseWriter, r *http.Request) {
	p.Readers.Add(1)
	defer p.Readers.Add(-1)
	var err error
	for chunk := make([]byte, 32<<10); err == nil && !r.URL.Query().Has("follow"); {
		_, err = w.Write(chunk)
	}
	for err == nil {
		err = http.NewResponseController(w).Flush()
		select {
		case <-r.Context().Done():
			return
		case line := <-p.Lines:
			_, _ = io.WriteString(w, line+"\n") // The next flush fails too.
		}
	}
}

// machine stands in for the container runtime.
type machine struct{}

func (machine) ExecInContainer(ctx context.Context, _, _, _ string, command []string, in io.Reader, out, errs io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, errs
	return cmd.Run()
}

func (machine) PortForward(ctx context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return err
	}
	go func() {
		defer conn.Close()
		_, _ = io.Copy(conn, stream) // Closing passes any failure on.
	}()
	_, _ = io.Copy(stream, conn)
	return nil
}
