//! Just enough of an H.264 encoder to stand in for `screenrecord`: small keyframes of uncompressed macroblocks.

use retap_store::{Point, Size};

/// In macroblocks, each of which gets one colour.
const COLUMNS: u32 = 6;
const ROWS: u32 = 12;

#[derive(Default)]
struct BitWriter(Vec<bool>);

impl BitWriter {
    fn fixed(&mut self, width: u32, value: u32) -> &mut Self {
        self.0
            .extend((0..width).rev().map(|bit| value >> bit & 1 == 1));
        self
    }

    fn exp_golomb(&mut self, values: &[u32]) -> &mut Self {
        for value in values {
            let code = value + 1;
            self.fixed(code.ilog2() * 2 + 1, code);
        }
        self
    }

    /// Pads to a whole byte, and empties the writer.
    fn take_bytes(&mut self) -> Vec<u8> {
        self.0.resize(self.0.len().next_multiple_of(8), false);
        self.0
            .drain(..)
            .as_slice()
            .chunks(8)
            .map(|bits| bits.iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit)))
            .collect()
    }

    /// Begins with a start code and the unit's header byte.
    fn nal_unit(header: u32) -> Self {
        let mut bits = Self::default();
        bits.fixed(32, 1).fixed(8, header);
        bits
    }
}

pub fn parameter_sets() -> Vec<u8> {
    let mut sequence = BitWriter::nal_unit(0x67);
    sequence
        .fixed(24, 0x42_c0_1e)
        .exp_golomb(&[0, 0, 2, 1])
        .fixed(1, 0)
        .exp_golomb(&[COLUMNS - 1, ROWS - 1])
        .fixed(5, 0b11001);
    let mut picture = BitWriter::nal_unit(0x68);
    picture
        .exp_golomb(&[0, 0])
        .fixed(2, 0)
        .exp_golomb(&[0, 0, 0])
        .fixed(3, 0)
        .exp_golomb(&[0, 0, 0])
        .fixed(4, 0b0001);
    [sequence.take_bytes(), picture.take_bytes()].concat()
}

pub fn picture(number: u32, size: Size, colour_at: impl Fn(Point) -> [u8; 3]) -> Vec<u8> {
    const UNCOMPRESSED: u32 = 25;
    let mut bits = BitWriter::nal_unit(0x65);
    let mut bytes = Vec::new();
    bits.exp_golomb(&[0, 7, 0])
        .fixed(4, 0)
        .exp_golomb(&[number % 2])
        .fixed(2, 0)
        .exp_golomb(&[0]);
    let middle = |cell: u32, cells: u32, length: u32| ((cell * 2 + 1) * length / cells / 2) as i32;
    for row in 0..ROWS {
        for column in 0..COLUMNS {
            let colour = colour_at(Point {
                x: middle(column, COLUMNS, size.width),
                y: middle(row, ROWS, size.height),
            });
            bytes.extend(bits.exp_golomb(&[UNCOMPRESSED]).take_bytes());
            bytes.extend(macroblock_samples(colour));
        }
    }
    bytes.push(0x80);
    bytes
}

/// The YCbCr 4:2:0 samples of one colour. None is zero, so none can be taken for a start code.
fn macroblock_samples(colour: [u8; 3]) -> Vec<u8> {
    let [r, g, b] = colour.map(i32::from);
    let luma = (66 * r + 129 * g + 25 * b) / 256 + 16;
    let blue_chroma = (112 * b - 38 * r - 74 * g) / 256 + 128;
    let red_chroma = (112 * r - 94 * g - 18 * b) / 256 + 128;
    let mut samples = vec![luma as u8; 256];
    samples.extend([blue_chroma as u8; 64]);
    samples.extend([red_chroma as u8; 64]);
    samples
}
