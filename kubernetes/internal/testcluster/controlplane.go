//go:build linux

package testcluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const apiServerPort = "6443"

func (c *Cluster) startControlPlane() error {
	if err := c.writeCredentials(); err != nil {
		return err
	}
	if _, err := c.start("etcd", "--data-dir", c.dir.state("etcd"),
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379",
		"--listen-peer-urls=http://127.0.0.1:2380"); err != nil {
		return err
	}
	return c.startKubernetes()
}

func (c *Cluster) startKubernetes() (err error) {
	if err := c.startAPIServer(); err != nil {
		return err
	}
	c.controllerManager, err = c.start("kube-controller-manager", "--kubeconfig", c.dir.state("kubeconfig"),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000",
		"--root-ca-file", c.caFile(),
		"--controllers=deployment,replicaset,job,endpointslice,namespace,garbagecollector,serviceaccount,root-ca-cert-publisher,clusterrole-aggregation")
	return err
}

// caFile is written by the API server, which signs its own certificate.
func (c *Cluster) caFile() string { return c.dir.state("certs", "apiserver.crt") }

func (c *Cluster) writeCredentials() error {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	return errors.Join(
		os.WriteFile(c.dir.state("accounts.key"), key, 0o600),
		os.WriteFile(c.dir.state("tokens.csv"), []byte(token+",admin,admin,system:masters\n"), 0o600),
		clientcmd.WriteToFile(api.Config{
			Clusters:       map[string]*api.Cluster{"test": {Server: "https://" + nodeIP + ":" + apiServerPort, CertificateAuthority: c.caFile()}},
			AuthInfos:      map[string]*api.AuthInfo{"admin": {Token: token}},
			Contexts:       map[string]*api.Context{"test": {Cluster: "test", AuthInfo: "admin"}},
			CurrentContext: "test",
		}, c.dir.state("kubeconfig")),
	)
}

func (c *Cluster) startAPIServer() (err error) {
	c.apiServer, err = c.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
		"--bind-address", nodeIP, "--advertise-address", nodeIP, "--secure-port", apiServerPort, "--cert-dir", c.dir.state("certs"),
		"--service-cluster-ip-range", serviceRange,
		"--token-auth-file", c.dir.state("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file", c.dir.state("accounts.key"), "--service-account-signing-key-file", c.dir.state("accounts.key"),
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", // as strict clusters have it
		"--disable-admission-plugins=TaintNodesByCondition",
		"--kubelet-preferred-address-types=InternalIP")
	if err != nil {
		return err
	}
	if err := Eventually(c.connect); err != nil {
		log, _ := os.ReadFile(c.dir.state("kube-apiserver.log"))
		return fmt.Errorf("the API server is not ready: %w\n%s", err, log[max(0, len(log)-4096):])
	}
	return nil
}

// connect keeps only a client that has worked. An earlier one may have read the API server's certificate half written.
func (c *Cluster) connect() error {
	config, err := clientcmd.BuildConfigFromFlags("", c.dir.state("kubeconfig"))
	if err != nil {
		return err
	}
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	err = client.RESTClient().Get().AbsPath("/readyz").Timeout(10 * time.Second).Do(context.Background()).Error()
	if err == nil && c.Client == nil {
		c.Config, c.Client = config, client
	}
	return err
}

// RestartControlPlane kills the API server, and returns when a new one is ready, which takes seconds.
// It replaces the controller manager too, whose watches would each come back at their own time.
func (c *Cluster) RestartControlPlane() error {
	for _, cmd := range []*exec.Cmd{c.controllerManager, c.apiServer} {
		if err := cmd.Process.Kill(); err != nil {
			return err
		}
		_ = cmd.Wait() // reports the signal
	}
	return c.startKubernetes()
}

func (c *Cluster) start(program string, args ...string) (*exec.Cmd, error) {
	log, err := os.Create(c.dir.state(program + ".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(os.Environ(), "GOGC=300") // memory is easier to come by than CPU
	return cmd, cmd.Start()
}
