//! Where each weight lives in the one flat vector of parameters.

use std::ops::Range;

use pinnion_lang::Activation;

/// A dense layer: its weights, a row of `inputs` for each output, and then its biases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layer {
    /// How many numbers come in.
    pub inputs: usize,
    /// How many numbers go out.
    pub outputs: usize,
    /// What is applied to each output.
    pub activation: Activation,
    /// The index of its first weight among all parameters.
    pub offset: usize,
}

impl Layer {
    /// The index of the weight from `input` to `output`.
    pub fn weight(&self, output: usize, input: usize) -> usize {
        self.offset + output * self.inputs + input
    }

    /// The index of the bias of `output`.
    pub fn bias(&self, output: usize) -> usize {
        self.offset + self.outputs * self.inputs + output
    }

    /// The indices of all its weights.
    pub fn weights(&self) -> Range<usize> {
        self.offset..self.bias(0)
    }

    /// The indices of all its biases.
    pub fn biases(&self) -> Range<usize> {
        self.bias(0)..self.bias(self.outputs)
    }
}

/// One or more layers, each fed by the one before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Network {
    /// The layers, from the input to the output.
    pub layers: Vec<Layer>,
}

impl Network {
    /// The layer that gives the outputs.
    pub fn last(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    /// The indices of all its parameters.
    pub fn parameters(&self) -> Range<usize> {
        self.layers[0].offset..self.last().biases().end
    }
}

/// The parameters of a list of networks, one after another, and then some free scalars.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    networks: Vec<Network>,
    scalars: Range<usize>,
}

impl Layout {
    /// Lays out networks, each given as its number of inputs and the width and activation of each layer.
    ///
    /// # Panics
    /// If a network has no layer.
    pub fn new(networks: impl IntoIterator<Item = (usize, Vec<(usize, Activation)>)>, scalars: usize) -> Self {
        let mut offset = 0;
        let mut place = |(mut inputs, layers): (usize, Vec<(usize, Activation)>)| {
            assert!(!layers.is_empty(), "a network needs a layer");
            let place_layer = |(outputs, activation)| {
                let layer = Layer { inputs, outputs, activation, offset };
                (inputs, offset) = (outputs, layer.biases().end);
                layer
            };
            Network { layers: layers.into_iter().map(place_layer).collect() }
        };
        let networks = networks.into_iter().map(&mut place).collect();
        Self { networks, scalars: offset..offset + scalars }
    }

    /// The networks.
    pub fn networks(&self) -> &[Network] {
        &self.networks
    }

    /// The indices of the free scalars.
    pub fn scalars(&self) -> Range<usize> {
        self.scalars.clone()
    }

    /// How many parameters there are in all.
    pub fn size(&self) -> usize {
        self.scalars.end
    }
}
