//! Logins and TLS, checked by docker-registry itself.

use std::fs;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::{Answer, Registry};

/// The bcrypt hash of [`Registry::PASSWORD`].
const PASSWORD_HASH: &str = "$2a$04$abcdefghijklmnopqrstuuAtV6elzMkaN.8bv.dprrJYqnRkG.Bh2";

impl Registry {
    pub const USER: &str = "puller";
    pub const PASSWORD: &str = "pull-marker";

    /// A Docker config file with a login for this registry.
    pub fn docker_config(&self, password: &str) -> String {
        json!({"auths": {self.host(): {"username": Self::USER, "password": password}}}).to_string()
    }

    /// From now on, every request needs [`Self::USER`] and [`Self::PASSWORD`].
    pub fn require_password(&self) {
        let file = self.dir.path().join("htpasswd");
        fs::write(&file, format!("{}:{PASSWORD_HASH}\n", Self::USER)).expect("a file");
        self.front.forward_to(&self.serve(&json!({"htpasswd": {"realm": "test", "path": file}}), &Value::Null));
    }

    /// From now on, every request needs a token. `/token` gives one for `repository`, to anyone if it is `public`.
    /// This takes the place of any rule.
    pub fn require_token(&self, repository: &str, public: bool) {
        self.openssl("req -x509 -newkey rsa:2048 -nodes -subj /CN=tokens -keyout tokens.key -out tokens.crt");
        let certificate = STANDARD.encode(self.openssl("x509 -in tokens.crt -outform der"));
        let header = json!({"typ": "JWT", "alg": "RS256", "x5c": [certificate]});
        let access = json!([{"type": "repository", "name": repository, "actions": ["pull"]}]);
        let claims = json!({"iss": "test", "sub": Self::USER, "aud": "test", "exp": u32::MAX, "access": access});
        let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        fs::write(self.dir.path().join("claims"), &signed).expect("a file");
        let token =
            format!("{signed}.{}", URL_SAFE_NO_PAD.encode(self.openssl("dgst -sha256 -sign tokens.key claims")));

        let login = format!("Basic {}", STANDARD.encode(format!("{}:{}", Self::USER, Self::PASSWORD)));
        let query = format!("service=test&scope=repository%3A{}%3Apull", repository.replace('/', "%2F"));
        self.rule(move |pull| {
            let allowed = pull.authorization.as_ref().map_or(public, |given| *given == login);
            let granted = pull.target.strip_prefix("/token?")? == query && allowed;
            Some(if granted { Answer::json(&json!({"token": token})) } else { Answer::status(401) })
        });
        let (realm, bundle) = (format!("http://{}/token", self.host()), self.dir.path().join("tokens.crt"));
        let auth = json!({"token": {"realm": realm, "service": "test", "issuer": "test", "rootcertbundle": bundle}});
        self.front.forward_to(&self.serve(&auth, &Value::Null));
    }

    /// Serves the same images over TLS too, with no proxy. Returns that host, and its private CA as PEM.
    pub fn serve_tls(&self) -> (String, String) {
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        self.openssl(&format!(
            "{new} -subj /CN=ca -addext basicConstraints=critical,CA:TRUE -keyout ca.key -out ca.crt"
        ));
        self.openssl(&format!(
            "{new} -subj /CN=registry -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
             -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt"
        ));
        self.serve_certificate("ca.crt")
    }

    /// The same with a certificate that is its own CA, as a plain `openssl req -x509` makes it.
    pub fn serve_self_signed(&self) -> (String, String) {
        self.openssl(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=registry -addext basicConstraints=critical,CA:TRUE \
             -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt",
        );
        self.serve_certificate("tls.crt")
    }

    fn serve_certificate(&self, ca: &str) -> (String, String) {
        let file = |name| self.dir.path().join(name);
        let host = self.serve(&json!({}), &json!({"certificate": file("tls.crt"), "key": file("tls.key")}));
        (host, fs::read_to_string(file(ca)).expect("a certificate"))
    }

    fn openssl(&self, arguments: &str) -> Vec<u8> {
        let mut command = Command::new(croft_test_tools::program("openssl"));
        command.args(arguments.split(' ')).current_dir(self.dir.path()).env("OPENSSL_CONF", "/dev/null");
        let output = command.output().expect("openssl runs");
        assert!(output.status.success(), "openssl {arguments}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }
}
